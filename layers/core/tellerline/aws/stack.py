"""The settings, stores and pipeline context of a deployed stack."""

from dataclasses import replace
from functools import cache, partial

from botocore.exceptions import ClientError

from tellerline.aws.clients import get_client
from tellerline.aws.events import announce_decision
from tellerline.aws.failures import handle_stage_error
from tellerline.aws.uploads import UploadStore
from tellerline.domain.errors import UsageError
from tellerline.domain.settings import Settings
from tellerline.ledger.migrations import migrate_ledger
from tellerline.ledger.stores import Stores
from tellerline.pipeline.context import PipelineContext, build_context
from tellerline.pipeline.documents import DocumentLoader
from tellerline.storage.dynamodb import DynamoRowStore
from tellerline.storage.s3 import S3Store

# One request usually fetches all the images of a cash letter's part.
_READ_AHEAD_BYTES = 1 << 20


def read_stack_settings(stack_name: str) -> Settings:
    """Return the settings in the stack's outputs. Each output has its setting's name."""
    try:
        (stack,) = get_client("cloudformation").describe_stacks(StackName=stack_name)["Stacks"]
    except ClientError as error:
        raise UsageError(error.response["Error"]["Message"]) from None
    outputs = {
        entry["OutputKey"].lower(): entry["OutputValue"] for entry in stack.get("Outputs", [])
    }
    values = {
        name: outputs.get(name.replace("_", "")) for name in Settings.model_fields if name != "home"
    }
    if not all(values.values()):
        raise UsageError(
            f"{stack_name} is not a Tellerline stack, is still being created, or is from an "
            "earlier release and needs `make deploy`."
        )
    return Settings.model_validate(values)


def _open_stores(settings: Settings) -> Stores:
    return Stores(
        models=S3Store(get_client("s3"), settings.models_bucket),
        results=S3Store(get_client("s3"), settings.results_bucket),
        rows=DynamoRowStore(get_client("dynamodb"), settings.ledger_table, settings.index_table),
        announce=partial(announce_decision, settings),
    )


def open_stack(stack_name: str) -> PipelineContext:
    """Migrate the stack's ledger, and return a pipeline context.

    The context uses the stack's stores and reads uploads from the local file system.
    """
    settings = read_stack_settings(stack_name)
    stores = _open_stores(settings)
    migrate_ledger(stores)
    return build_context(settings, stores)


@cache
def get_function_context(settings: Settings) -> PipelineContext:
    """Return the context of a Lambda function, whose uploads are in the stack's bucket."""
    uploads = UploadStore(settings)
    return replace(
        build_context(settings, _open_stores(settings)),
        loader=DocumentLoader(uploads.fetch_range, _READ_AHEAD_BYTES),
        read_metadata=uploads.read_metadata,
        handle_error=handle_stage_error,
    )
