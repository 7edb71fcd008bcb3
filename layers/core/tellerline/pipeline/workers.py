"""Parallel execution of the reading stages in worker processes."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain
from typing import TypeVar

from tellerline.domain.errors import TellerlineError
from tellerline.domain.settings import Settings
from tellerline.pipeline.context import PipelineContext, open_home
from tellerline.pipeline.shadow import run_shadows
from tellerline.pipeline.stages import READING_STAGES, Part, run_stages

Tag = TypeVar("Tag")
"""A value of the caller's that is passed through unchanged with each part."""
# Starting a worker process takes about as long as reading this many checks.
MIN_ITEMS_PER_WORKER = 12
_MAX_QUEUED_JOBS_PER_WORKER = 3
_PAGES_PER_JOB = 12


def _read_part(part: Part, settings: Settings) -> Part:
    context = open_home(settings)
    processed_part = run_stages(READING_STAGES, part, context)
    run_shadows(part, processed_part, context)
    return processed_part


def _read_job(parts: list[Part], settings: Settings) -> list[Part]:
    return [_read_part(part, settings) for part in parts]


def _group_into_jobs(tagged_parts: Iterator[tuple[Tag, Part]]) -> Iterator[list[tuple[Tag, Part]]]:
    """Group parts into jobs, each of which runs in one worker process.

    A job is one part, except in a duplex run: there consecutive files share a job, so that a page
    is not decoded again for pairing.
    """
    job: list[tuple[Tag, Part]] = []
    for tag, part in tagged_parts:
        job.append((tag, part))
        if (
            not (part and part[0].upload.next_file)
            or sum(len(job_part) for _, job_part in job) >= _PAGES_PER_JOB
        ):
            yield job
            job = []
    yield from filter(None, [job])


def _initialize_worker() -> None:
    """Leave SIGINT to the main process, and exit if that process is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def read_parts(
    tagged_parts: Iterator[tuple[Tag, Part]], context: PipelineContext, max_workers: int
) -> Iterator[tuple[Tag, Part]]:
    """Run the reading stages on each part, and yield it with its tag, in input order.

    No worker process is started for a preview, or if there are too few items for two workers.
    """
    if context.is_preview:
        yield from ((tag, run_stages(READING_STAGES, part, context)) for tag, part in tagged_parts)
        return
    settings = context.settings
    lookahead, item_count = list[tuple[Tag, Part]](), 0
    while max_workers > 1 and item_count < max_workers * MIN_ITEMS_PER_WORKER:
        if (tagged_part := next(tagged_parts, None)) is None:
            break
        lookahead.append(tagged_part)
        item_count += len(tagged_part[1]) or 1
    worker_count = min(max_workers, len(lookahead), item_count // MIN_ITEMS_PER_WORKER)
    tagged_parts = chain(lookahead, tagged_parts)
    if worker_count < 2:
        yield from ((tag, _read_part(part, settings)) for tag, part in tagged_parts)
        return
    pool = ProcessPoolExecutor(
        worker_count, multiprocessing.get_context("spawn"), _initialize_worker
    )
    submitted_jobs: deque[tuple[list[Tag], Future[list[Part]]]] = deque()
    try:
        for job in _group_into_jobs(tagged_parts):
            future = pool.submit(_read_job, [part for _, part in job], settings)
            submitted_jobs.append(([tag for tag, _ in job], future))
            if len(submitted_jobs) > _MAX_QUEUED_JOBS_PER_WORKER * worker_count:
                tags, future = submitted_jobs.popleft()
                yield from zip(tags, future.result(), strict=True)
        for tags, future in submitted_jobs:
            yield from zip(tags, future.result(), strict=True)
    except BrokenProcessPool:
        message = "A worker died, perhaps short of memory. Run again to resume."
        raise TellerlineError(message) from None
    finally:
        pool.shutdown(cancel_futures=True)
