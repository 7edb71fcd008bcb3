"""Construction of the pipeline context, options and input paths from a command's arguments."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tellerline.domain.errors import UsageError
from tellerline.domain.lists import LIST_KINDS
from tellerline.domain.options import Options
from tellerline.domain.settings import Settings
from tellerline.domain.users import get_local_user
from tellerline.lists.reading import read_list
from tellerline.pipeline.context import PipelineContext, open_home
from tellerline.storage.local_files import list_input_files


def open_context(args: Namespace) -> PipelineContext:
    """Open the local home, or the stack that `--stack` names. Input files are local either way."""
    if not args.stack:
        return open_home(Settings.from_environment())
    from tellerline.aws.stack import open_stack

    return open_stack(args.stack)


def import_lists(args: Namespace, context: PipelineContext) -> dict[str, str]:
    """Store the lists whose files are in `args`, and return their versions by kind."""
    versions: dict[str, str] = {}
    for kind in LIST_KINDS:
        if files := vars(args).get(kind):
            stored_list = read_list(kind, files)
            if args.stack and "keep_images_days" in stored_list.model_fields_set:
                raise UsageError("With --stack, set the parameter ImageDays, not keep_images_days.")
            versions[kind] = context.stores.lists.save(stored_list)
    return versions


def parse_options(args: Namespace, context: PipelineContext) -> Options:
    names = ("as_of", "duplex", "declared", "to", "substitution_rate")
    values = {name: vars(args).get(name) for name in names}
    values["country"] = args.country or context.settings.country
    values["models"] = ",".join(vars(args).get("models") or ()) or None
    options = Options.parse({**values, **import_lists(args, context)})
    for name, version in options.pinned_versions.items():
        context.stores.registry.require_version(name, version)
    return options


def get_actor(args: Namespace) -> str:
    """Return the caller's IAM identity on a stack, and otherwise the operating system's user."""
    if args.stack:
        from tellerline.aws.clients import get_client

        return str(get_client("sts").get_caller_identity()["Arn"])
    return get_local_user()


def list_inputs(args: Namespace) -> list[Path]:
    if not (files := list_input_files(args.paths)):
        raise UsageError(f"There are no files in {', '.join(map(str, args.paths))}.")
    return files


@contextmanager
def require_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This needs {error.name}: install Tellerline with its `train` extra."
        ) from None
