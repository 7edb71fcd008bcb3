"""Whether the first document of a run may be a deposit ticket that was not recognised as one."""

from tellerline.domain.result import Result


def may_be_ticket(result: Result, is_duplex: bool) -> bool:
    """Return whether `result`, which is not a credit, has no amount in words and no signature.

    With `is_duplex` the input is a scanner batch, so any such page counts, even an unreadable one.
    Otherwise the files may be unrelated, so the page must also have a code line and an amount in
    figures.
    """
    check = result.check
    if result.kind in ("credit", "note") or result.source.record or result.remittance:
        return False
    if check and (check.legal_amount or (check.signed and check.signed.value)):
        return False
    return is_duplex or bool(check and check.micr and check.courtesy_amount)
