"""Attachment of stubs on separate pages to the adjacent check whose amount equals their total."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from tellerline.domain.money import to_cents
from tellerline.ledger.items import Item
from tellerline.ledger.records import get_check_cents
from tellerline.operations.screening import Screener
from tellerline.pipeline.stages import Part

Tag = TypeVar("Tag")
"""A value of the caller's that is passed through unchanged with each part."""
_MAX_STUBS_PER_CHECK = 20


def _is_stub(item: Item) -> bool:
    return item.result.processed and item.result.kind == "unknown" and bool(item.result.remittance)


def _is_check(item: Item) -> bool:
    return item.result.processed and item.result.kind == "check" and not item.result.source.record


def count_stub_pages(stub: Item) -> int:
    """Return how many pages `stub` has in its file: 2 if its back is there too, or else 1."""
    source = stub.result.source
    return 1 + (source.back is not None and source.back_name is None)


class _StubMatcher:
    """Buffers the latest check and the unattached stubs before or after it."""

    def __init__(self, screener: Screener, on_stub_in_other_file: Callable[[Item], None]) -> None:
        self._screener, self._on_stub_in_other_file = screener, on_stub_in_other_file
        self._check: tuple[Part, Item] | None = None
        self._stubs: list[tuple[Part, Item]] = []

    def has_pending_item(self, part: Part) -> bool:
        return any(
            owning_part is part for owning_part, _ in [*self._stubs, *filter(None, [self._check])]
        )

    def _attach_matching_stubs(self) -> None:
        """Attach the longest suffix of the buffered stubs whose total equals the check's amount."""
        if self._check is None:
            return
        part, check = self._check
        for start in range(len(self._stubs)):
            stubs = self._stubs[start:]
            rows = [row for _, stub in stubs for row in stub.result.remittance]
            if sum(to_cents(row.amount) for row in rows) != get_check_cents(check.result):
                continue
            page_count = 0
            for owning_part, stub in stubs:
                owning_part.remove(stub)
                if stub.upload.run_id == check.upload.run_id:
                    page_count += count_stub_pages(stub)
                else:
                    self._on_stub_in_other_file(stub)
            attached = check.with_result(remittance=rows).with_source(stub_pages=page_count or None)
            part[part.index(check)] = self._screener.assign_postings(attached)
            self._check, self._stubs = None, []
            return

    def add_item(self, part: Part, item: Item) -> None:
        if _is_stub(item):
            self._stubs = [*self._stubs, (part, item)][-_MAX_STUBS_PER_CHECK:]
            self._attach_matching_stubs()
        else:
            self._check = (part, item) if _is_check(item) else None
            self._attach_matching_stubs()
            self._stubs = []


def attach_stubs(
    tagged_parts: Iterable[tuple[Tag, Part]],
    screener: Screener,
    on_stub_in_other_file: Callable[[Item], None] = lambda stub: None,
) -> Iterator[tuple[Tag, Part]]:
    """Move the rows of each stub page to its check, and yield the parts without those pages.

    A stub may precede or follow its check, so a part is yielded only when no later page can change
    it. `on_stub_in_other_file` is called with each attached stub whose check is in another file.
    """
    matcher, pending_parts = (
        _StubMatcher(screener, on_stub_in_other_file),
        deque[tuple[Tag, Part]](),
    )
    for tag, original_part in tagged_parts:
        pending_parts.append((tag, part := list(original_part)))
        for item in original_part:
            matcher.add_item(part, item)
        while pending_parts and not matcher.has_pending_item(pending_parts[0][1]):
            yield pending_parts.popleft()
    yield from pending_parts
