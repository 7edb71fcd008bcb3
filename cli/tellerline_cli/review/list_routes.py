"""The desk's routes that list and count items."""

from datetime import UTC, date, datetime
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, Query

from tellerline.domain.countries import get_country
from tellerline.ledger.indexes import get_day_index
from tellerline.operations.queries import get_day_totals, search_items
from tellerline.operations.review_queue import count_by_queue, list_queue
from tellerline.rules.business_days import get_business_day
from tellerline.rules.queues import QueueKind
from tellerline_cli.review.rows import Json, build_row
from tellerline_cli.review.sessions import DeskSession, Session

router = APIRouter()
_MAX_PAGE_SIZE = 200


def _parse_page(
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=0, le=_MAX_PAGE_SIZE)] = 50,
) -> range:
    return range(offset, offset + limit)


Page = Annotated[range, Depends(_parse_page)]


def _get_current_day(session: DeskSession) -> date:
    return get_business_day(datetime.now(UTC), session.stores.lists.load_standing_policy())


@router.get("/session")
def get_session(session: Session) -> Json:
    return {
        "reviewer": session.holder.reviewer,
        "site": session.config.stack_name or "this computer",
        "is_named_user": bool(session.stores.users.list_names()),
    }


@router.get("/counts")
def get_counts(session: Session) -> dict[str, int]:
    return count_by_queue(session.stores)


@router.get("/queue")
def get_queue(session: Session, page: Page, kind: QueueKind | None = None) -> list[Json]:
    return list(map(build_row, list_queue(session.stores, kind, page.start, len(page))))


@router.get("/search")
def find_items(session: Session, page: Page, text: str = "") -> list[Json]:
    """An empty `text` lists the current business day."""
    stores, country = session.stores, get_country(session.config.upload_options.country)
    records = (
        search_items(stores, text, country)
        if text.strip()
        else stores.items.query(get_day_index(_get_current_day(session)))
    )
    return list(map(build_row, islice(records, page.start, page.stop)))


@router.get("/totals")
def get_totals(session: Session, day: date | None = None) -> Json:
    day = day or _get_current_day(session)
    totals = {name: total.to_json() for name, total in get_day_totals(session.stores, day).items()}
    return {"day": day, "totals": totals, "waiting": count_by_queue(session.stores)}
