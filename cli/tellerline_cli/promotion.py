"""Publishing and promoting model versions, for `tellerline models` and the training commands."""

from argparse import Namespace
from collections.abc import Mapping

from tellerline.domain.errors import TellerlineError
from tellerline.pipeline.context import PipelineContext
from tellerline.registry.packages import Package
from tellerline.registry.pointers import Attribution, PointerChange
from tellerline.registry.versions import Registry
from tellerline_cli.comparisons import compare_versions
from tellerline_cli.context import get_actor
from tellerline_cli.output import print_json, print_warning
from tellerline_training.evaluation.comparison import Comparison
from tellerline_training.promotion import check_promotion


def get_attribution(args: Namespace) -> Attribution:
    options = vars(args)
    return Attribution(
        by=get_actor(args), reason=options.get("reason") or "", forced=bool(options.get("force"))
    )


def announce_model_event(
    args: Namespace, context: PipelineContext, name: str, change: PointerChange | str | None
) -> None:
    """On a stack, send an event for `change`: a PointerChange, or a newly published version."""
    if not args.stack or change is None:
        return
    from botocore.exceptions import BotoCoreError, ClientError

    from tellerline.aws.events import announce_model

    try:
        announce_model(context.settings, name, change)
    except (BotoCoreError, ClientError, TellerlineError) as error:
        print_warning(f"The registry has changed, but its event was not sent: {error}")


def print_version_status(registry: Registry, name: str, version: str, as_json: bool) -> None:
    is_in_production = registry.read_pointer(name).version == version
    if as_json:
        print_json({"name": name, "version": version, "production": is_in_production})
    else:
        print(
            f"{name} version {version} is {'in production' if is_in_production else 'published'}."
        )


def promote_version(context: PipelineContext, name: str, version: str, args: Namespace) -> None:
    """Promote `version`, unless it is less accurate than production and `--force` is not given."""

    def compare_on_data() -> Mapping[str, Comparison]:
        if not (sources := vars(args).get("gate_data")):
            return {}
        return {"given items": compare_versions(sources, [{}, {name: version}], args, context)}

    registry, attribution = context.stores.registry, get_attribution(args)
    registry.require_version(name, version)
    if not attribution.forced:
        check_promotion(context.stores, name, version, compare_on_data, print_warning)
    announce_model_event(args, context, name, registry.promote(name, version, attribution))


def publish_package(context: PipelineContext, package: Package, args: Namespace) -> None:
    name, version = package.manifest.name, context.stores.registry.publish(package)
    announce_model_event(args, context, name, version)
    if vars(args).get("promote"):
        promote_version(context, name, version, args)
    print_version_status(context.stores.registry, name, version, args.json)
