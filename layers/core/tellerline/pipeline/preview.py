"""Reading of an upload without recording it, for enrollment, evaluation and training."""

from collections.abc import Iterator
from dataclasses import replace

from tellerline.ledger.items import Item, Upload
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.split import split_upload
from tellerline.pipeline.stages import READING_STAGES, get_stage, run_stages


def preview_items(
    upload: Upload, context: PipelineContext, last_stage: str = READING_STAGES[-1].name
) -> Iterator[Item]:
    """Run the stages up to `last_stage` on `upload`, and yield its items without decisions."""
    context = replace(context, is_preview=True)
    stages = READING_STAGES[: READING_STAGES.index(get_stage(last_stage)) + 1]
    for part in split_upload(upload, context).parts:
        yield from run_stages(stages, part, context)
