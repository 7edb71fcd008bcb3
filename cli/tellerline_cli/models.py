"""`tellerline models`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from tellerline.domain.errors import ModelRefusedError, UsageError
from tellerline.domain.model_versions import MODEL_NAMES
from tellerline.registry.packages import MANIFEST_FILE, Package
from tellerline.registry.pointers import Pointer
from tellerline.registry.versions import Registry
from tellerline_cli.context import open_context
from tellerline_cli.model_reports import run_compare, run_drift, run_history, run_shadow
from tellerline_cli.output import print_json, print_table, print_warning
from tellerline_cli.promotion import (
    announce_model_event,
    get_attribution,
    print_version_status,
    promote_version,
    publish_package,
)
from tellerline_cli.reprocess import run_reprocess


def _list_entries(registry: Registry) -> Iterator[dict[str, Any]]:
    for name in MODEL_NAMES:
        try:
            pointer = registry.read_pointer(name)
        except ModelRefusedError as error:
            pointer = Pointer()
            print_warning(str(error))
        for version in registry.list_versions(name):
            entry = {"name": name, "version": version, "production": version == pointer.version}
            entry["shadow"] = version == pointer.shadow_version
            try:
                yield entry | registry.read_manifest(name, version).model_dump(
                    include={"checksum", "code_version"}
                )
            except ModelRefusedError as error:
                yield entry | {"error": str(error)}


def _print_versions(registry: Registry, as_json: bool) -> None:
    if as_json:
        for entry in _list_entries(registry):
            print_json(entry)
        return
    rows = [
        (
            entry["name"],
            entry["version"],
            "production" * entry["production"] + "shadow" * entry["shadow"],
            entry.get("code_version", ""),
            entry.get("error") or entry["checksum"][:12],
        )
        for entry in _list_entries(registry)
    ]
    print_table(("Model", "Version", "Status", "Trained with", "Checksum"), rows)


def _print_manifest(registry: Registry, args: Namespace) -> None:
    pointer = registry.read_pointer(args.name)
    version = args.version or pointer.version or "in production"
    registry.require_version(args.name, version)
    details = {
        "version": version,
        "production": version == pointer.version,
        **registry.load(args.name, version).manifest.model_dump(mode="json"),
        "history": pointer.model_dump(mode="json")["history"],
    }
    print(json.dumps(details, indent=None if args.json else 2))


_ACTIONS = {
    "compare": run_compare,
    "shadow": run_shadow,
    "history": run_history,
    "drift": run_drift,
    "reprocess": run_reprocess,
}


def run_command(args: Namespace) -> int:
    context = open_context(args)
    registry = context.stores.registry
    if run_action := _ACTIONS.get(args.action):
        return run_action(args, context)
    if args.action == "list":
        _print_versions(registry, args.json)
    elif args.action == "show":
        _print_manifest(registry, args)
    elif args.action == "promote":
        promote_version(context, args.name, args.version, args)
        print_version_status(registry, args.name, args.version, args.json)
    elif args.action == "rollback":
        change = registry.rollback(args.name, get_attribution(args))
        announce_model_event(args, context, args.name, change)
        print_version_status(registry, args.name, change.version, args.json)
    elif args.bundled:
        for name, version in registry.install_bundled().items():
            if args.promote:
                promote_version(context, name, version, args)
            print_version_status(registry, name, version, args.json)
    elif (args.directory / MANIFEST_FILE).is_file():
        publish_package(context, Package.from_directory(args.directory), args)
    else:
        raise UsageError(f"{args.directory} has no {MANIFEST_FILE}.")
    return 0
