"""The dependencies of the stages, in a local home or on AWS."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from tellerline.domain.errors import TellerlineError
from tellerline.domain.failures import describe_error, list_stack_frames
from tellerline.domain.result import Reason
from tellerline.domain.settings import Settings
from tellerline.ledger.items import Upload
from tellerline.ledger.migrations import migrate_ledger
from tellerline.ledger.stores import Stores
from tellerline.operations.screening import Screener
from tellerline.pipeline.documents import DocumentLoader
from tellerline.registry.cache import ModelCache
from tellerline.storage.directory import DirectoryStore
from tellerline.storage.sqlite import SqliteRowStore

_logger = logging.getLogger("tellerline")


def log_stage_error(error: Exception, stage_name: str) -> Reason:
    """Return the failure's reason, and log an unexpected error's traceback without its message."""
    reason = describe_error(error, stage_name)
    if not isinstance(error, TellerlineError):
        _logger.error("\n  ".join([reason.message, *list_stack_frames(error)]))
    return reason


@dataclass(frozen=True)
class PipelineContext:
    settings: Settings
    stores: Stores
    model_cache: ModelCache
    screener: Screener
    loader: DocumentLoader = field(default_factory=DocumentLoader)
    read_metadata: Callable[[Upload], Mapping[str, str]] = lambda upload: {}
    """Returns an upload's metadata, which may hold its options and its origin."""
    handle_error: Callable[[Exception, str], Reason] = log_stage_error
    """Returns the reason for an error in the named stage, or raises so that it is retried."""
    is_interrupted: Callable[[str], bool] = lambda run_id: False
    """Takes a run id, and returns whether that run ended before it had output its results."""
    is_preview: bool = False
    """If True, the stages write nothing to the stores."""


def build_context(settings: Settings, stores: Stores) -> PipelineContext:
    """Return a context over `stores` that reads local files."""
    model_cache = ModelCache(stores.registry)
    return PipelineContext(settings, stores, model_cache, Screener(stores, model_cache))


@lru_cache(maxsize=4)
def open_home(settings: Settings) -> PipelineContext:
    """Open or create the local home, with the bundled models and a ledger of the current format."""
    home = settings.home.expanduser()
    objects = DirectoryStore(home)
    stores = Stores(objects, objects, SqliteRowStore(home / "ledger.sqlite"))
    migrate_ledger(stores)
    stores.registry.install_bundled(verify=False)
    return build_context(settings, stores)
