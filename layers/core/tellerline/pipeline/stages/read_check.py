"""The stage that reads a check with its back and its stub, or a deposit ticket."""

from decimal import Decimal

import numpy as np

from tellerline.checks.pages import is_bright_and_sharp
from tellerline.checks.reader import CheckReader
from tellerline.checks.tickets import has_check_phrase
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Reason
from tellerline.ledger.items import Item
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.related_documents import (
    read_as_stub,
    read_as_ticket,
    read_back,
    read_stub_on_same_page,
)


def _has_amount_in_words(check: Check) -> bool:
    """Return whether `check` has a credible amount in words, which no ticket or stub has."""
    words, figures, amount = check.legal_amount, check.courtesy_amount, check.amount
    if not (words and figures and amount):
        return False
    return words.accepted or amount.accepted or words.value == amount.value


def read_check(item: Item, context: PipelineContext) -> Item:
    if item.result.check:
        return item  # The intake stage sets `check` only if the image is unreadable.
    options, models = item.upload.effective_options, item.result.models
    reader = context.model_cache.load(CheckReader, "reader", models)
    picture, payee_lookup = (
        context.loader.load_front(item),
        context.screener.get_payee_lookup(options, models),
    )
    if (letter_record := item.result.source.record) and letter_record.amount:
        # The amount in a cash letter's record is treated as a declared amount.
        options = options.model_copy(update={"declared": Decimal(letter_record.amount)})
    check_reading = reader.read(picture, np.array(item.outline), options, payee_lookup)
    is_check = check_reading and _has_amount_in_words(check_reading.check)
    may_be_ticket = not (check_reading and has_check_phrase(check_reading.texts))
    if not (is_check or item.result.source.record) and (
        other_document := (may_be_ticket and read_as_ticket(item, reader, context))
        or read_as_stub(item, context)
    ):
        return other_document
    if check_reading:
        item = item.model_copy(update={"layout": check_reading.layout})
        item = item.with_result(*check_reading.reasons, check=check_reading.check)
        return read_stub_on_same_page(read_back(item, reader, context), reader, context)
    if item.result.source.record:
        code, message = ReasonCode.IMAGE_NOT_A_CHECK, "Its image does not show a check."
    elif not is_bright_and_sharp(picture.image):
        code = ReasonCode.IMAGE_OUT_OF_FOCUS
        message = "It looks like a check, but is too blurred or too dark to read."
    else:
        return item.with_result(kind="unknown")
    return item.with_result(
        Reason(code=code, message=message), check=Check(country=options.country)
    )
