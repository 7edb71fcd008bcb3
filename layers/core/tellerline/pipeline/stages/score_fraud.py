"""The stage that tests a check's image quality and validity, and scores it for fraud."""

from tellerline.ledger.items import Item
from tellerline.operations.assessment import assess_check
from tellerline.pipeline.context import PipelineContext


def score_fraud(item: Item, context: PipelineContext) -> Item:
    if item.layout is None:
        return item
    front, back = context.loader.load_front(item), context.loader.load_back(item)
    return assess_check(item, front, back, context.stores, context.model_cache)
