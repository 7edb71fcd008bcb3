"""`tellerline policy`."""

from argparse import Namespace

from tellerline.domain.errors import UsageError
from tellerline.domain.policy import Policy
from tellerline.tables.toml_files import read_toml_model
from tellerline_cli.context import open_context
from tellerline_cli.output import print_json, print_table


def _flatten_settings(settings: dict[str, object], prefix: str = "") -> list[tuple[str, object]]:
    return [
        row
        for name, value in settings.items()
        for row in (
            _flatten_settings(value, f"{prefix}{name}.")
            if isinstance(value, dict)
            else [(prefix + name, value)]
        )
    ]


def run_command(args: Namespace) -> int:
    lists = open_context(args).stores.lists
    new_policy = read_toml_model(args.file, Policy) if args.action == "set" else None
    if args.stack and new_policy and "keep_images_days" in new_policy.model_fields_set:
        raise UsageError("On a stack, keep_images_days is its parameter ImageDays.")
    if args.action != "show":
        lists.set_standing("policy", new_policy)
    version = lists.read_standing().versions.get("policy")
    policy = lists.load_policy(version)
    settings = policy.model_dump(mode="json", exclude={"format"}, exclude_none=True)
    if args.json:
        print_json({"version": version, **settings})
    else:
        print_table(("Setting", "Value"), _flatten_settings(settings))
    return 0
