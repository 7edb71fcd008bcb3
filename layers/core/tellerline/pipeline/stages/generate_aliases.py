"""The stage that generates the payee's aliases, and screens a check against the lists."""

from tellerline.ledger.items import Item
from tellerline.operations.screening import add_aliases
from tellerline.pipeline.context import PipelineContext


def generate_aliases(item: Item, context: PipelineContext) -> Item:
    return context.screener.screen_item(add_aliases(item, context.model_cache), read_ledger=False)
