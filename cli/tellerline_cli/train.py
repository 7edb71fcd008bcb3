"""`tellerline train`."""

import logging
from argparse import Namespace
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tellerline.domain.errors import UsageError
from tellerline.domain.options import Options
from tellerline.lists.name_files import read_names
from tellerline.pipeline.context import PipelineContext
from tellerline.registry.packages import DataSet, Package, Parent
from tellerline_cli.context import open_context, require_train_extra
from tellerline_cli.promotion import publish_package
from tellerline_training.lineage import TRAINING_SUBDIRECTORIES, add_lineage, compute_data_checksum
from tellerline_training.storage_paths import fetch_input, save_package

PathResolver = Callable[[str], Path]
"""Takes a local path or an S3 URL, and returns a local path."""


def _load_production_package(context: PipelineContext, name: str) -> Package:
    return context.stores.registry.load(
        name, context.stores.registry.get_production_versions()[name]
    )


def _load_initial_package(args: Namespace, context: PipelineContext) -> Package | None:
    return None if args.from_scratch else _load_production_package(context, args.job)


def _train_notes(args: Namespace, context: PipelineContext, resolve_path: PathResolver) -> Package:
    from tellerline_training.notes.training import train_notes

    directories, foreign_paths = (
        list(map(resolve_path, locations)) for locations in (args.directories, args.foreign)
    )
    names_and_licences = args.credit or [
        (path.resolve().name, "not stated") for path in directories
    ]
    data_sets = [DataSet(name=name, licence=licence) for name, licence in names_and_licences]
    return train_notes(
        directories,
        foreign_paths,
        _load_initial_package(args, context),
        args.method,
        data_sets,
        args.seed,
    )


def _train_names(args: Namespace, context: PipelineContext, resolve_path: PathResolver) -> Package:
    from tellerline_training.names.jobs import train_names

    if not args.files and not args.data:
        raise UsageError("Give a file of keyed names, or --data.")
    files = list(map(resolve_path, args.files))
    keyed_names = [name for path in files for name in read_names(path)]
    detector_source = (
        resolve_path(args.data) if args.data else _load_production_package(context, "names")
    )
    return train_names(
        keyed_names, ", ".join(path.name for path in files), detector_source, args.seed
    )


def _fine_tune_reader(
    args: Namespace, context: PipelineContext, resolve_path: PathResolver, temporary_directory: str
) -> tuple[Package, str]:
    """Return the fine-tuned reader, and the checksum of its training samples."""
    from tellerline_training.site.samples import SampleLoader
    from tellerline_training.site.tuning import fine_tune

    options = Options.parse({"country": args.country or context.settings.country})
    loader = SampleLoader(context, options, args.field, args.split, temporary_directory)
    samples = [
        sample for source in args.sources for sample in loader.load_path(resolve_path(source))
    ]
    samples += loader.load_reviewed() if args.reviewed else []
    package = fine_tune(
        _load_production_package(context, "reader"),
        samples,
        context.stores.models,
        args.minutes,
        args.seed,
        args.work,
    )
    contents = (
        f"{sample.field} {sample.texts}".encode() + sample.image.tobytes() for sample in samples
    )
    return package, compute_data_checksum([], contents)


def _train_on_generated_data(
    args: Namespace, context: PipelineContext, resolve_path: PathResolver
) -> Package:
    from tellerline_training.checks.jobs import Job
    from tellerline_training.fraud.jobs import train_fraud

    if not args.data:
        raise UsageError("Give cash letters, labels or --reviewed to fine-tune on, or else --data.")
    job = Job(resolve_path(args.data), args.work, args.seed, _load_initial_package(args, context))
    if args.job == "fraud":
        packages = {name: _load_production_package(context, name) for name in ("finder", "reader")}
        return train_fraud(job, packages, args.minutes, args.checks)
    if args.job == "finder":
        return job.train_finder(args.minutes)
    return job.train_reader(args.locator_minutes, args.line_minutes, args.calibration_checks)


def _find_parent_version(
    args: Namespace, context: PipelineContext, is_fine_tuning: bool
) -> Parent | None:
    is_independent = args.data if args.job == "names" else args.from_scratch
    if is_independent and not is_fine_tuning:
        return None
    registry = context.stores.registry
    version = registry.get_production_versions()[args.job]
    return Parent(version=version, checksum=registry.read_manifest(args.job, version).checksum)


def _list_inputs(args: Namespace, resolve_path: PathResolver) -> list[Path]:
    options = vars(args)
    locations = [
        path for name in ("directories", "foreign", "files") for path in options.get(name, ())
    ]
    paths = list(map(resolve_path, locations))
    if data_location := options.get("data"):
        paths += [resolve_path(data_location) / name for name in TRAINING_SUBDIRECTORIES]
    return [path for path in paths if path.exists()]


def train_package(args: Namespace, context: PipelineContext) -> Package:
    """Run the job in `args`, and return its package with its lineage."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tellerline_training").setLevel(logging.INFO)
    is_fine_tuning = args.job == "reader" and bool(args.sources or args.reviewed)
    started_at, parent = datetime.now(UTC), _find_parent_version(args, context, is_fine_tuning)
    with require_train_extra(), TemporaryDirectory() as temporary_directory:
        resolve_path = cache(partial(fetch_input, temporary_directory=temporary_directory))
        if is_fine_tuning:
            package, data_checksum = _fine_tune_reader(
                args, context, resolve_path, temporary_directory
            )
        else:
            package = {"notes": _train_notes, "names": _train_names}.get(
                args.job, _train_on_generated_data
            )(args, context, resolve_path)
            data_checksum = compute_data_checksum(_list_inputs(args, resolve_path))
    return add_lineage(package, parent, data_checksum, args.arguments, started_at)


def run_command(args: Namespace) -> int:
    context = open_context(args)
    package = train_package(args, context)
    if args.out:
        save_package(package, args.out)
    else:
        publish_package(context, package, args)
    return 0
