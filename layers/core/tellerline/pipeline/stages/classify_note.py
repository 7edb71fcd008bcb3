"""The stage that classifies a banknote."""

import numpy as np

from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Note, Reason
from tellerline.ledger.items import Item
from tellerline.notes.classifier import NoteClassifier
from tellerline.pipeline.context import PipelineContext


def _describe_note(note: Note) -> str:
    if not note.accepted:
        return "not recognised"
    words = ["the", note.side, "of a", note.series, note.value, note.currency]
    return " ".join(filter(None, words))


def _are_sides_of_one_note(first: Note, second: Note) -> bool:
    designs = {(note.currency, note.value, note.series) for note in (first, second)}
    return second.accepted and len(designs) == 1 and first.side != second.side


def classify_note(item: Item, context: PipelineContext) -> Item:
    """Classify a note, or an item of unknown kind, since the finder can miss a faded note."""
    classifier = context.model_cache.load(NoteClassifier, "notes", item.result.models)
    note = classifier.classify(context.loader.load_front(item), np.array(item.outline))
    if not note.accepted and item.result.kind != "note":
        return item
    message = None
    if back := context.loader.load_back(item):
        back_note = classifier.classify(back, np.array(item.back_outline))
        if not _are_sides_of_one_note(note, back_note):
            message = (
                f"One face is {_describe_note(note)}, and the other is {_describe_note(back_note)}."
            )
    elif item.upload.options.duplex:
        message = "The other face is missing."
    reasons = [Reason(code=ReasonCode.FACES_DISAGREE, message=message)] if message else []
    return item.with_result(*reasons, kind="note", note=note)
