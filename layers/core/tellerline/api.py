"""The Python API."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from decimal import Decimal
from functools import lru_cache, update_wrapper
from pathlib import Path
from typing import IO, NamedTuple, ParamSpec

from tellerline.domain.errors import TellerlineError, UsageError
from tellerline.domain.lists import ListKind
from tellerline.domain.model_versions import format_model_versions
from tellerline.domain.options import DEFAULT_SUBSTITUTION_RATE, Options
from tellerline.domain.result import Result
from tellerline.domain.settings import Settings
from tellerline.domain.users import get_local_user
from tellerline.ledger.references import ReferenceCheck
from tellerline.lists.name_files import build_payee_list
from tellerline.lists.reading import read_list
from tellerline.lists.store import ListStore
from tellerline.lists.watch_files import add_companion_files
from tellerline.names.model import NamesModel
from tellerline.operations.enrollment import parse_account_number
from tellerline.pipeline.batches import process_files
from tellerline.pipeline.context import PipelineContext, open_home
from tellerline.pipeline.dry_runs import recognize_sources
from tellerline.pipeline.enrollment import enroll_file
from tellerline.pipeline.submissions import Submission, process_sources, sanitize_file_name
from tellerline.storage.local_files import PathLike, compute_checksum, list_input_files

Paths = PathLike | Iterable[PathLike]
Source = PathLike | bytes | bytearray | memoryview | IO[bytes]
P = ParamSpec("P")


def _open_context(home: PathLike | None) -> PipelineContext:
    settings = Settings.from_environment()
    if home is not None:
        settings = settings.model_copy(update={"home": Path(home).absolute()})
    return open_home(settings)


@lru_cache(maxsize=16)
def _import_list(
    lists: ListStore, kind: ListKind, paths: tuple[Path, ...], checksums: tuple[str | None, ...]
) -> str:
    """Parse and store the list in `paths`, and return its version.

    `checksums` is only a cache key, so that a file is parsed again when its content changes.
    """
    return lists.save(read_list(kind, list(paths)))


def _get_list_version(lists: ListStore, kind: ListKind, path_or_paths: Paths) -> str:
    paths = (
        [Path(path_or_paths)]
        if isinstance(path_or_paths, str | os.PathLike)
        else list(map(Path, path_or_paths))
    )
    checksums = tuple(map(compute_checksum, add_companion_files(paths)))
    return _import_list(lists, kind, tuple(paths), checksums)


class _RunRequest(NamedTuple):
    """The validated arguments of `process` or `recognize`."""

    sources: list[Path | Submission]
    options: Options
    context: PipelineContext
    max_workers: int


def _list_sources(source: Source, options: Options) -> list[Path] | list[Submission]:
    if isinstance(source, str | os.PathLike):
        return list_input_files([source])
    data = source.read() if hasattr(source, "read") else source
    if not isinstance(data, bytes | bytearray | memoryview):
        raise UsageError("Give a path, bytes, or a file that is open in binary mode.")
    name = getattr(source, "name", None)
    name = sanitize_file_name(name if isinstance(name, str) else None)
    return [Submission(bytes(data), name, options.model_copy(update={"interactive": True}))]


def _prepare_run(
    *sources: Source,
    country: str | None = None,
    as_of: date | str | None = None,
    payees: PathLike | Iterable[str] | None = None,
    watchlist: Paths | None = None,
    issued: Paths | None = None,
    payers: Paths | None = None,
    policy: PathLike | None = None,
    duplex: bool = False,
    declared: Decimal | str | None = None,
    to: str | None = None,
    substitution_rate: float = DEFAULT_SUBSTITUTION_RATE,
    models: Mapping[str, int | str] | None = None,
    home: PathLike | None = None,
    reference: str | None = None,
    metadata: Mapping[str, str] | None = None,
    workers: int = 1,
) -> _RunRequest:
    """Validate the arguments of `process` or `recognize`, and store the lists that they name."""
    context = _open_context(home)
    lists = context.stores.lists
    list_files: dict[ListKind, Paths | None] = {
        "watchlist": watchlist,
        "issued": issued,
        "payers": payers,
        "policy": policy,
    }
    values: dict[str, object] = {
        kind: _get_list_version(lists, kind, files)
        for kind, files in list_files.items()
        if files is not None
    }
    if isinstance(payees, str | os.PathLike):
        values["payees"] = _get_list_version(lists, "payees", payees)
    elif payees is not None:
        values["payees"] = lists.save(build_payee_list(payees))
    values |= {
        "country": country or context.settings.country,
        "as_of": as_of,
        "duplex": duplex,
        "declared": declared,
        "to": to,
        "substitution_rate": substitution_rate,
        "models": format_model_versions(models or {}) or None,
        "reference": reference,
        "metadata": metadata,
    }
    options = Options.parse(values)
    inputs = [item_source for source in sources for item_source in _list_sources(source, options)]
    return _RunRequest(inputs, options, context, workers)


def _use_signature_of(
    prepare_run: Callable[P, _RunRequest],
) -> Callable[[Callable[[_RunRequest], list[Result]]], Callable[P, list[Result]]]:
    """Return a decorator that passes its function's arguments through `prepare_run` first.

    This lets `process` and `recognize` share one parameter list.
    """

    def decorator(execute_run: Callable[[_RunRequest], list[Result]]) -> Callable[P, list[Result]]:
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> list[Result]:
            return execute_run(prepare_run(*args, **kwargs))

        signature = inspect.signature(prepare_run).replace(return_annotation=list[Result])
        vars(update_wrapper(wrapper, execute_run))["__signature__"] = signature
        return wrapper

    return decorator


@_use_signature_of(_prepare_run)
def process(run: _RunRequest) -> list[Result]:
    """Decide on every check and note in `sources`, and record the results.

    A source is a file, a directory, bytes or an open binary file. `payees` is a file of expected
    names, or the names themselves; `watchlist` and `issued` are one or more files. `reference` and
    `metadata` are copied to each result. `home` holds the ledger and the models, and defaults to
    TELLERLINE_HOME or ~/.tellerline. With several `workers`, the calling script needs a `__main__`
    guard.
    """
    files = [source for source in run.sources if isinstance(source, Path)]
    if len(files) < len(run.sources):
        return process_sources(*run)
    with process_files(files, run.options, run.context, run.max_workers) as updates:
        return [result for progress in updates for result in progress.results]


@_use_signature_of(_prepare_run)
def recognize(run: _RunRequest) -> list[Result]:
    """Return results as `process` does, but record nothing and ignore earlier calls' items."""
    return recognize_sources(run.sources, run.options, run.context)


def enroll(
    *paths: PathLike,
    country: str | None = None,
    routing: str | None = None,
    account: str | None = None,
    home: PathLike | None = None,
) -> list[ReferenceCheck]:
    """Store the genuine checks in `paths` as their accounts' references for fraud detection."""
    context, references = _open_context(home), []
    options = Options.parse({"country": country or context.settings.country})
    account_number = parse_account_number(routing, account)
    for path in list_input_files(paths):
        for outcome in enroll_file(path, options, context, get_local_user(), account_number):
            if isinstance(outcome, TellerlineError):
                raise outcome
            references.append(outcome)
    return references


def _load_names_model(home: PathLike | None) -> NamesModel:
    return _open_context(home).model_cache.load(NamesModel, "names")


def match_names(a: str, b: str, *, home: PathLike | None = None) -> float:
    """Return the probability that two names are the same party."""
    return _load_names_model(home).score_pairs([(a, b)])[0]


def aliases(name: str, count: int = 15, *, home: PathLike | None = None) -> list[str]:
    """Return other ways in which `name` is written, the likeliest first."""
    return [alias for alias, _ in _load_names_model(home).generate_aliases(name, count)]
