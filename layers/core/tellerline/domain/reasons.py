"""The reason codes, each with its stage, its severity and what can clear it."""

from enum import Enum, StrEnum, auto
from typing import Literal, Self

Severity = Literal["review", "reject"]


class ReasonStage(Enum):
    """The step that finds a reason. A reviewer's correction reruns `SCREENING` and `ASSESSMENT`."""

    FAILURE = auto()
    """The item could not be processed."""
    INTAKE = auto()
    RECOGNITION = auto()
    QUALITY = auto()
    SCREENING = auto()
    ASSESSMENT = auto()
    DUPLICATES = auto()
    DEPOSIT = auto()
    """The reason is derived from the result's `deposit`."""
    REVIEW = auto()


_FAILURE, _INTAKE = ReasonStage.FAILURE, ReasonStage.INTAKE
_RECOGNITION, _QUALITY = ReasonStage.RECOGNITION, ReasonStage.QUALITY
_SCREENING, _ASSESSMENT = ReasonStage.SCREENING, ReasonStage.ASSESSMENT
_DUPLICATES, _REVIEW = ReasonStage.DUPLICATES, ReasonStage.REVIEW
_CODE_LINE_FIELDS = "routing account serial"


class ReasonCode(StrEnum):
    """Why an item is not accepted. docs/result.md describes each code.

    A member is defined by its value, its stage, the space-separated fields whose correction can
    clear it, the space-separated kinds of list whose change can clear it, and its severity.
    """

    stage: ReasonStage
    clearing_fields: frozenset[str]
    clearing_lists: frozenset[str]
    severity: Severity

    def __new__(
        cls,
        value: str,
        stage: ReasonStage = _ASSESSMENT,
        clearing_fields: str = "",
        clearing_lists: str = "",
        severity: Severity = "review",
    ) -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.stage, member.severity = stage, severity
        member.clearing_fields = frozenset(clearing_fields.split())
        member.clearing_lists = frozenset(clearing_lists.split())
        return member

    def __repr__(self) -> str:
        return repr(self.value)

    STEP_FAILED = "step_failed", _FAILURE
    MODEL_REFUSED = "model_refused", _FAILURE
    CONFLICT = "conflict", _FAILURE
    UNREADABLE_FILE = "unreadable_file", _FAILURE, "", "", "reject"
    BAD_REQUEST = "bad_request", _FAILURE, "", "", "reject"

    SEVERAL_DOCUMENTS = "several_documents", _INTAKE
    IMAGE_UNREADABLE = "image_unreadable", _INTAKE
    BACK_UNREADABLE = "back_unreadable", _INTAKE
    BACK_MISSING = "back_missing", _INTAKE
    DEPOSIT_ACCOUNT_MISMATCH = "deposit_account_mismatch", _INTAKE, "account"
    CONTROL_TOTAL_MISMATCH = "control_total_mismatch", _INTAKE
    RETAKEN = "retaken", _INTAKE, "", "", "reject"
    NOT_PAYABLE = "not_payable", _INTAKE, "", "", "reject"

    NOT_RECOGNISED = "not_recognised", _RECOGNITION, "", "", "reject"
    NOTE_NOT_RECOGNISED = "note_not_recognised", _RECOGNITION, "", "", "reject"
    FACES_DISAGREE = "faces_disagree", _RECOGNITION, "", "", "reject"
    IMAGE_NOT_A_CHECK = "image_not_a_check", _RECOGNITION
    MODEL_WITHDRAWN = "model_withdrawn", _RECOGNITION
    AMOUNT_MISSING = "amount_missing", _RECOGNITION, "amount"
    AMOUNT_UNSURE = "amount_unsure", _RECOGNITION, "amount"
    AMOUNT_MISMATCH = "amount_mismatch", _RECOGNITION, "amount"
    COURTESY_AMOUNT_MISSING = "courtesy_amount_missing", _RECOGNITION, "amount"
    LEGAL_AMOUNT_MISSING = "legal_amount_missing", _RECOGNITION, "amount"
    DATE_MISSING = "date_missing", _RECOGNITION, "date"
    DATE_UNSURE = "date_unsure", _RECOGNITION, "date"
    ROUTING_MISSING = "routing_missing", _RECOGNITION, "routing"
    ROUTING_UNSURE = "routing_unsure", _RECOGNITION, "routing"
    ACCOUNT_MISSING = "account_missing", _RECOGNITION, "account"
    ACCOUNT_UNSURE = "account_unsure", _RECOGNITION, "account"
    CODE_LINE_UNSURE = "code_line_unsure", _RECOGNITION
    CURRENCY_UNSURE = "currency_unsure", _RECOGNITION
    PAYEE_MISSING = "payee_missing", _RECOGNITION, "payee"
    SIGNATURE_MISSING = "signature_missing", _RECOGNITION, "signed"
    SIGNATURE_UNSURE = "signature_unsure", _RECOGNITION, "signed"

    IMAGE_TOO_DARK = "image_too_dark", _QUALITY
    IMAGE_TOO_LIGHT = "image_too_light", _QUALITY
    IMAGE_OUT_OF_FOCUS = "image_out_of_focus", _QUALITY
    IMAGE_SKEWED = "image_skewed", _QUALITY
    IMAGE_CUT_OFF = "image_cut_off", _QUALITY
    CORNER_FOLDED = "corner_folded", _QUALITY
    IMAGE_STREAKED = "image_streaked", _QUALITY
    IMAGE_SPECKLED = "image_speckled", _QUALITY
    RESOLUTION_TOO_LOW = "resolution_too_low", _QUALITY
    SIZE_UNUSUAL = "size_unusual", _QUALITY
    PAYEE_ILLEGIBLE = "payee_illegible", _QUALITY, "payee"
    DATE_ILLEGIBLE = "date_illegible", _QUALITY, "date"
    LEGAL_AMOUNT_ILLEGIBLE = "legal_amount_illegible", _QUALITY
    COURTESY_AMOUNT_ILLEGIBLE = "courtesy_amount_illegible", _QUALITY
    MICR_ILLEGIBLE = "micr_illegible", _QUALITY

    PAYEE_UNSURE = "payee_unsure", _SCREENING, "payee", "payees watchlist issued"
    PAYEE_NOT_LISTED = "payee_not_listed", _SCREENING, "payee", "payees"
    PAYER_UNSURE = "payer_unsure", _SCREENING, "payer_name", "watchlist"
    SERIAL_UNSURE = "serial_unsure", _SCREENING, "serial", "issued"
    NOT_ISSUED = "not_issued", _SCREENING, "account serial", "issued"
    ISSUED_AMOUNT_MISMATCH = "issued_amount_mismatch", _SCREENING, "amount account serial", "issued"
    ISSUED_PAYEE_MISMATCH = "issued_payee_mismatch", _SCREENING, "payee account serial", "issued"
    # No correction clears these: keying another name or serial must not release the check.
    ISSUED_VOID = "issued_void", _SCREENING, "", "issued"
    WATCHLIST_PAYEE = "watchlist_payee", _SCREENING, "", "watchlist"
    WATCHLIST_PAYER = "watchlist_payer", _SCREENING, "", "watchlist"

    MARKED_VOID = "marked_void", _ASSESSMENT
    SIGNATURE_ON_FILE = "signature_on_file", _ASSESSMENT
    PAYEE_STRUCK_OUT = "payee_struck_out", _ASSESSMENT
    ENDORSEMENT_MISSING = "endorsement_missing", _ASSESSMENT
    ENDORSEMENT_THIRD_PARTY = "endorsement_third_party", _ASSESSMENT
    ENDORSEMENT_NOT_RESTRICTIVE = "endorsement_not_restrictive", _ASSESSMENT
    ENDORSEMENT_MOBILE = "endorsement_mobile", _ASSESSMENT
    REMITTANCE_MISMATCH = "remittance_mismatch", _ASSESSMENT, "amount"
    STALE_DATED = "stale_dated", _ASSESSMENT, "date", "policy"
    POST_DATED = "post_dated", _ASSESSMENT, "date", "policy"
    AMOUNT_OVER_LIMIT = "amount_over_limit", _ASSESSMENT, "amount routing account", "policy"
    ROUTING_INVALID = "routing_invalid", _ASSESSMENT, "routing"
    SERIAL_MISMATCH = "serial_mismatch", _ASSESSMENT, "serial"
    ENCODED_AMOUNT_MISMATCH = "encoded_amount_mismatch", _ASSESSMENT, "amount"
    KEYED_AMOUNT_DIFFERS = "keyed_amount_differs", _ASSESSMENT, "amount"
    RECORD_AMOUNT_MISSING = "record_amount_missing", _ASSESSMENT
    RECORD_AMOUNT_MISMATCH = "record_amount_mismatch", _ASSESSMENT, "amount"
    RECORD_ROUTING_MISMATCH = "record_routing_mismatch", _ASSESSMENT, "routing"
    RECORD_ACCOUNT_MISMATCH = "record_account_mismatch", _ASSESSMENT, "account"
    RECORD_SERIAL_MISMATCH = "record_serial_mismatch", _ASSESSMENT, "serial"

    # The fraud detectors' reasons. Correcting the routing or account number can clear those that
    # compare the check with its account's references.
    PRINT_DIFFERS = "print_differs", _ASSESSMENT, "routing account"
    CODE_LINE_DIFFERS = "code_line_differs", _ASSESSMENT, "routing account"
    PAPER_WASHED = "paper_washed", _ASSESSMENT
    BACKGROUND_DIFFERS = "background_differs", _ASSESSMENT
    SIGNATURE_DIFFERS = "signature_differs", _ASSESSMENT, "routing account"
    WRITING_DIFFERS = "writing_differs", _ASSESSMENT, "routing account"
    PAYEE_OTHER_HAND = "payee_other_hand", _ASSESSMENT
    PAYEE_OTHER_INK = "payee_other_ink", _ASSESSMENT
    AMOUNT_OTHER_HAND = "amount_other_hand", _ASSESSMENT
    AMOUNT_OTHER_INK = "amount_other_ink", _ASSESSMENT
    SERIAL_OUT_OF_SEQUENCE = "serial_out_of_sequence", _ASSESSMENT, _CODE_LINE_FIELDS
    AMOUNT_UNUSUAL = "amount_unusual", _ASSESSMENT, "amount routing account"
    PAYEE_UNFAMILIAR = "payee_unfamiliar", _ASSESSMENT, "routing account"
    PAYER_NAME_DIFFERS = "payer_name_differs", _ASSESSMENT, "payer_name routing account"
    BANK_NAME_DIFFERS = "bank_name_differs", _ASSESSMENT, "routing account"

    DUPLICATE = "duplicate", _DUPLICATES
    SERIAL_REUSED = "serial_reused", _DUPLICATES, _CODE_LINE_FIELDS
    RETURNED = "returned", _DUPLICATES, "", "", "reject"
    RETURNED_BEFORE = "returned_before", _DUPLICATES
    RETURN_UNMATCHED = "return_unmatched", _DUPLICATES

    DEPOSIT_UNBALANCED = "deposit_unbalanced", ReasonStage.DEPOSIT
    DEPOSIT_OPEN = "deposit_open", ReasonStage.DEPOSIT
    DEPOSIT_HELD = "deposit_held", ReasonStage.DEPOSIT

    AWAITING_DECISION = "awaiting_decision", _REVIEW
    MOVED_COPY = "moved_copy", _REVIEW, "", "", "reject"
    REJECTED_BY_REVIEWER = "rejected_by_reviewer", _REVIEW, "", "", "reject"
