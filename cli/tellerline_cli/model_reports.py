"""`tellerline models compare`, `shadow`, `history` and `drift`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from tellerline.domain.errors import ModelRefusedError, UsageError
from tellerline.domain.model_versions import MODEL_NAMES, parse_model_versions
from tellerline.domain.plurals import format_count
from tellerline.operations.drift import measure_drift
from tellerline.pipeline.context import PipelineContext
from tellerline.registry.versions import Registry
from tellerline.rules.business_days import get_business_day
from tellerline_cli.comparisons import compare_versions, print_comparison
from tellerline_cli.output import print_records
from tellerline_cli.promotion import announce_model_event, get_attribution
from tellerline_training.evaluation.comparison import compare_on_shadowed_items
from tellerline_training.evaluation.measures import Rate


def _parse_version_argument(text: str, default_name: str) -> dict[str, str]:
    """Return the versions that `text` selects: `production`, `NAME=VERSION` or a bare version."""
    if text == "production":
        return {}
    try:
        return parse_model_versions(f"{default_name}={text}" if text.isdecimal() else text)
    except ValueError as error:
        raise UsageError(f"Bad version {text!r}. {error}") from None


def run_compare(args: Namespace, context: PipelineContext) -> int:
    version_arguments = args.baseline, args.candidate
    model_names = [
        name
        for text in version_arguments
        if not text.isdecimal()
        for name in _parse_version_argument(text, "")
    ]
    versions = [
        _parse_version_argument(text, model_names[0] if model_names else "reader")
        for text in version_arguments
    ]
    print_comparison(
        compare_versions(args.data, versions, args, context), version_arguments, args.json
    )
    return 0


def run_shadow(args: Namespace, context: PipelineContext) -> int:
    registry = context.stores.registry
    if args.stop and (args.version or not args.name):
        raise UsageError("--stop takes a model's name, and no version.")
    names = [args.name] if args.name else MODEL_NAMES
    versions = {name: args.version or registry.read_pointer(name).shadow_version for name in names}
    if args.stop or args.version:
        change = registry.set_shadow(args.name, args.version, get_attribution(args))
        announce_model_event(args, context, args.name, change)
    for name, version in versions.items():
        if version:
            comparison = compare_on_shadowed_items(context.stores, name, version)
            print_comparison(comparison, ("production", f"{name}={version}"), args.json)
    if not any(versions.values()) and not args.json:
        print("No version is in shadow.")
    return 0


def _list_history(registry: Registry, name: str) -> Iterator[tuple[datetime, dict[str, object]]]:
    for change in registry.read_pointer(name).history:
        fields = change.model_dump(include={"by", "reason", "forced"})
        yield change.at, {"action": change.action, "version": change.version, **fields}
    for version in registry.list_versions(name):
        with suppress(ModelRefusedError):
            if lineage := registry.read_manifest(name, version).lineage:
                fields = {"by": "", "reason": lineage.command, "forced": False}
                yield lineage.created_at, {"action": "train", "version": version, **fields}


def run_history(args: Namespace, context: PipelineContext) -> int:
    entries = [
        (changed_at, {"at": changed_at.isoformat(timespec="seconds"), "name": name, **fields})
        for name in ([args.name] if args.name else MODEL_NAMES)
        for changed_at, fields in _list_history(context.stores.registry, name)
    ]
    print_records(
        [entry for _, entry in sorted(entries, key=lambda timed_entry: timed_entry[0])], args.json
    )
    return 0


def run_drift(args: Namespace, context: PipelineContext) -> int:
    stores = context.stores
    today = get_business_day(datetime.now(UTC), stores.lists.load_standing_policy())
    entries = list(measure_drift(stores, today, args.days))
    records = [
        {"day": str(entry.day), "name": entry.name, "version": entry.version}
        | {"items": (item_count := entry.counts["items"])}
        | {
            measure: entry.counts[measure] if args.json else Rate(entry.counts[measure], item_count)
            for measure in ("read", "corrected")
        }
        | {"alarms": entry.alarms if args.json else " ".join(entry.alarms)}
        for entry in entries
    ]
    print_records(records, args.json)
    if not entries and not args.json:
        print(f"No check or note was read in the last {format_count(args.days, 'day')}.")
    return int(any(entry.alarms and entry.is_recent(today) for entry in entries))
