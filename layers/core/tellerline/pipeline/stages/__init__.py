"""The table of stages. Both the local flow and the state machine are generated from it."""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tellerline.domain.result import Kind
from tellerline.ledger.items import Item
from tellerline.pipeline.context import PipelineContext

Part = list[Item]
"""A batch of items from one upload that pass through the stages together."""


@dataclass(frozen=True)
class Stage:
    name: str
    """The stage's name, which also names its module, its function and its Lambda function."""
    kinds: tuple[Kind, ...] = ()
    """The kinds of item that the stage processes, one at a time. If empty, it takes whole parts."""

    def applies_to(self, item: Item) -> bool:
        return item.result.processed and item.result.kind in self.kinds


READING_STAGES = (
    Stage("intake"),
    Stage("classify_note", ("note", "unknown")),
    Stage("read_check", ("check",)),
    Stage("generate_aliases", ("check",)),
    Stage("score_fraud", ("check",)),
)
"""The stages that treat each part independently, so that parts can run in parallel."""
RECORD_STAGE = Stage("record")
"""The last stage, which also receives failed items. Locally, it runs in input order."""
STAGES = (*READING_STAGES, RECORD_STAGE)


def get_stage(name: str) -> Stage:
    return next(stage for stage in STAGES if stage.name == name)


def get_next_stage(stage: Stage, part: Part) -> Stage:
    """Return the first stage after `stage` that has work to do on `part`."""
    later_stages = STAGES[STAGES.index(stage) + 1 :]
    return next(
        later_stage
        for later_stage in later_stages
        if not later_stage.kinds or any(map(later_stage.applies_to, part))
    )


def apply_to_item(
    function: Callable[[Item], Item], item: Item, stage_name: str, context: PipelineContext
) -> Item:
    """Return `function(item)`. If that raises, return `item` marked as failed."""
    try:
        return function(item)
    except Exception as error:
        return item.with_failure(context.handle_error(error, stage_name))


def run_stage(stage: Stage, part: Part, context: PipelineContext) -> Part:
    """Run `stage` on `part`. An error marks items as failed, but the record stage raises it."""
    if stage.kinds and not any(map(stage.applies_to, part)):
        return part
    # Imported on demand, so that a Lambda function loads only its own stage.
    function = pkgutil.resolve_name(f"{__name__}.{stage.name}:{stage.name}")
    if stage.kinds:
        return [
            apply_to_item(lambda item: function(item, context), item, stage.name, context)
            if stage.applies_to(item)
            else item
            for item in part
        ]
    try:
        return list(function(part, context))
    except Exception as error:
        if stage == RECORD_STAGE:
            raise
        reason = context.handle_error(error, stage.name)
        return [item.with_failure(reason) if item.result.processed else item for item in part]


def run_stages(stages: Iterable[Stage], part: Part, context: PipelineContext) -> Part:
    for stage in stages:
        part = run_stage(stage, part, context)
    return part
