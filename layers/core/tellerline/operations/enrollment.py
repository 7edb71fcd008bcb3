"""Enrollment: storing a check that has been read as a reference for its account."""

import re
from typing import NamedTuple

from tellerline.domain.errors import TellerlineError, UsageError
from tellerline.domain.policy import QualityLimits
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Source
from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.model import FraudModel
from tellerline.fraud.quality import measure_quality
from tellerline.images.documents import Picture
from tellerline.ledger.items import Item
from tellerline.ledger.references import ReferenceCheck, ReferenceRepository, get_account_id
from tellerline.registry.cache import ModelCache
from tellerline.rules.quality import find_quality_faults

_DISQUALIFYING_CODES = (
    ReasonCode.IMAGE_TOO_DARK,
    ReasonCode.IMAGE_TOO_LIGHT,
    ReasonCode.IMAGE_OUT_OF_FOCUS,
    ReasonCode.IMAGE_CUT_OFF,
)


class AccountNumber(NamedTuple):
    routing: str
    account: str


def parse_account_number(routing: str | None, account: str | None) -> AccountNumber | None:
    """Return None if neither is given. Raise UsageError unless both are valid."""
    if routing is None and account is None:
        return None
    routing, account = (re.sub(r"[\s-]", "", text or "") for text in (routing, account))
    if not all(re.fullmatch("0*[1-9][0-9]{0,29}", digits) for digits in (routing, account)):
        raise UsageError("Give both the routing and the account number, in digits, not all zeros.")
    return AccountNumber(routing, account)


def format_source(source: Source) -> str:
    """Return the file's name, with the page and the document where they are not the first."""
    page = f", item {source.item}" * (source.item > 1)
    return source.name + page + f", document {source.document_index}" * (source.document_index > 1)


def enroll_item(
    item: Item,
    picture: Picture | None,
    references: ReferenceRepository,
    model_cache: ModelCache,
    actor: str,
    given_account: AccountNumber | None = None,
) -> ReferenceCheck:
    """Store `item` as a reference of `given_account`, or else of the account in its code line."""
    check, source_label = item.result.check, format_source(item.result.source)
    if not item.result.processed:
        raise TellerlineError(f"{source_label}: {item.result.reasons[-1].message}")
    if check is None or item.layout is None or picture is None:
        raise TellerlineError(f"{source_label}: The picture does not show a check.")
    numbers = [
        reading.value for reading in (check.routing, check.account) if reading and reading.accepted
    ]
    code_line_account = AccountNumber(*numbers) if len(numbers) == 2 else None
    if (account := given_account or code_line_account) is None:
        raise TellerlineError(
            f"{source_label}: The code line's routing and account numbers were not read reliably. "
            "Name them with --routing and --account."
        )
    if code_line_account and get_account_id(*code_line_account) != get_account_id(*account):
        raise TellerlineError(
            f"{source_label}: The code line has another account than --routing and --account."
        )
    view = RecognizedCheck(picture, check, item.layout)
    for reason in find_quality_faults(measure_quality(view), QualityLimits()):
        if reason.code in _DISQUALIFYING_CODES:
            raise TellerlineError(
                f"{source_label}: {reason.message} A reference must be sharp and complete."
            )
    model = model_cache.load(FraudModel, "fraud", item.result.models)
    return references.add(view, model, *account, source_label, actor)
