"""The result of processing one item. docs/result.md describes each field."""

from datetime import date, datetime
from typing import Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    computed_field,
    model_serializer,
)

from tellerline.domain.periods import Period
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.retake import Retake, build_retake_hint

Kind = Literal["check", "note", "credit", "unknown"]
Decision = Literal["accept", "review", "reject"]
DepositStatus = Literal["open", "held", "accepted", "rejected"]
MatchEvidence = Literal["code_line", "name", "invoice", "amount"]
Box = tuple[int, int, int, int]
RecordPurpose = Literal["presentment", "preliminary", "return", "no_value"]


class Record(BaseModel):
    """The fields of an item's record in a cash letter."""

    type: Literal["check", "return", "credit"]
    amount: str | None
    routing: str
    account: str | None = None
    serial: str | None = None
    on_us: str
    auxiliary_on_us: str
    sequence: str
    return_reason: str | None = None
    purpose: RecordPurpose = "presentment"
    """The purpose that the collection type of the item's bundle or cash letter indicates."""
    test: bool = False
    """Whether the file header marks the file as a test."""

    @property
    def is_presentment(self) -> bool:
        """Whether the item is neither a return, nor in a preliminary or no-value letter."""
        return self.type != "return" and self.purpose == "presentment"

    @property
    def is_payable(self) -> bool:
        """Whether the item is a check that is presented for payment in a production file."""
        return self.type == "check" and self.is_presentment and not self.test


class Source(BaseModel):
    name: str
    item: int = 1
    """The page number, or the entry number in a cash letter, from 1."""
    document_index: int = 1
    """The position among the documents of a page, from the top."""
    entry: str | None = None
    """The name of the file within a ZIP upload."""
    back: int | None = None
    """The page that shows the other side."""
    back_name: str | None = None
    """The file that has page `back`, if that is not `name`."""
    stub_pages: int | None = None
    """The number of other pages in the file that are this check's stubs, or their backs."""
    record: Record | None = None

    @model_serializer(mode="wrap")
    def _omit_absent_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, object]:
        return {name: value for name, value in serialize(self).items() if value is not None}


class Reason(BaseModel):
    code: ReasonCode
    message: str
    box: Box | None = None


class Candidate(BaseModel):
    value: str
    probability: float


class Reading(BaseModel):
    value: str
    confidence: float
    accepted: bool
    """Whether `value` is confident enough to use without review."""
    box: Box | None = None
    text: str = ""
    """The recognized text, before it was parsed into `value`."""
    candidates: list[Candidate] = []


class Payee(Reading):
    listed: str | None = None
    """The name in the payee list or the issued file that this payee matches."""
    aliases: list[str] = []


class Signed(BaseModel):
    value: bool
    """Whether the check has a signature."""
    confidence: float
    accepted: bool
    box: Box | None = None


class Mark(BaseModel):
    """Text or a stroke on the face that changes whether the check may be paid."""

    kind: Literal["void", "signature_on_file", "payee_struck_out"]
    text: str = ""
    box: Box | None = None


class Check(BaseModel):
    country: str
    amount: Reading | None = None
    courtesy_amount: Reading | None = None
    legal_amount: Reading | None = None
    date: Reading | None = None
    payee: Payee | None = None
    payer_name: Reading | None = None
    payer_address: Reading | None = None
    bank_name: Reading | None = None
    memo: Reading | None = None
    number: Reading | None = None
    micr: Reading | None = None
    routing: Reading | None = None
    account: Reading | None = None
    short_account: Reading | None = None
    """The code line's digits after the bank code, where the account number is on the face."""
    serial: Reading | None = None
    encoded_amount: Reading | None = None
    signed: Signed | None = None
    marks: list[Mark] = []
    valid_for: Period | None = None
    """The validity period that the check itself states, as in "void after 90 days"."""

    def get_account_numbers(self) -> list[str]:
        """Return the numbers under which the account may be listed or enrolled, the best first."""
        return [reading.value for reading in (self.account, self.short_account) if reading]

    def get_readings(self) -> dict[str, Reading | Signed]:
        """Return the fields that were found, by name."""
        return {name: value for name, value in self if isinstance(value, Reading | Signed)}


class Ticket(BaseModel):
    """The fields of a deposit ticket's image."""

    amount: Reading | None = None
    """The net total: checks and cash, less cash received."""
    routing: Reading | None = None
    account: Reading | None = None
    cash: str = "0.00"
    """Cash deposited, less cash received."""
    listed_amounts: list[str] = []
    """The amounts of the checks that it lists."""


class Deposit(BaseModel):
    """The deposit that an item belongs to. Every member reports the same values."""

    id: str
    account: str | None = None
    total: str | None = None
    """The total on the deposit's ticket, or the option `declared`."""
    cash: str = "0.00"
    """The part of `total` that is not checks."""
    difference: str | None = None
    """`total`, less `cash` and the checks that are not rejected."""
    balanced: bool = False
    status: DepositStatus = "open"
    suspect: str | None = None
    """The id of the check that most probably explains the difference."""


class RemittanceRow(BaseModel):
    """One invoice on a check's stub."""

    invoice: str
    amount: str


class Posting(BaseModel):
    """The part of a check's amount that goes to one open invoice, or to none."""

    payer: str | None = None
    invoice: str | None = None
    amount: str
    matched_by: list[MatchEvidence] = []


class Note(BaseModel):
    currency: str
    value: str
    series: str | None
    side: Literal["front", "back"]
    rotation: int
    confidence: float
    accepted: bool


class FraudGroups(BaseModel):
    stock: float | None = None
    """The score of the detectors for the preprinted form."""
    hand: float | None = None
    """The score of the detectors for the handwriting and the signature."""
    content: float | None = None
    """The score of the detectors and rules for the field values."""


class Signal(Reason):
    score: float
    first_item: str | None = None
    """The id of the other presentment, for a duplicate or a reused serial."""


class Fraud(BaseModel):
    score: float
    groups: FraudGroups
    signals: list[Signal] = []
    references: int = 0
    """The number of reference checks that this check was compared with."""
    invalid: float = 0.0
    """The probability that a required field is empty."""


class Quality(BaseModel):
    brightness: float
    black: float
    contrast: float
    blur: float
    glare: float = 0.0
    skew: float
    cut_off: float
    folded: float
    streaks: int
    speckle: int
    pixels: int
    inches: float | None
    legible: dict[str, bool]


class Action(BaseModel):
    """One action of a reviewer."""

    action: Literal[
        "correct", "accept", "reject", "enroll", "request_approval", "reopen", "dismiss"
    ]
    by: str
    """The reviewer's name."""
    at: datetime
    field: str | None = None
    before: str | None = None
    after: str | None = None


class Result(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    schema_version: Literal[1] = Field(default=1, alias="schema")
    id: str
    source: Source
    reference: str | None = None
    metadata: dict[str, str] = {}
    """The caller's own id and values, as they came with the upload."""
    kind: Kind = "unknown"
    decision: Decision = "review"
    reasons: list[Reason] = []
    overridden: list[Reason] = []
    """The reasons that a reviewer overrode by accepting the item."""
    business_day: date | None = None
    check: Check | None = None
    fraud: Fraud | None = None
    quality: Quality | None = None
    note: Note | None = None
    ticket: Ticket | None = None
    deposit: Deposit | None = None
    remittance: list[RemittanceRow] = []
    postings: list[Posting] = []
    models: dict[str, str] = {}
    lists: dict[str, str] = {}
    """The version of each list that was applied, by kind."""
    review: list[Action] = []
    repeat: bool = False
    """Whether an earlier run has already reported this item."""
    processed: bool = True
    """False when the file could not be read or a step failed."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def retake(self) -> Retake | None:
        """Advice for a new picture, or None if a new picture could not change the decision."""
        can_be_retaken = self.decision == "review" or (self.kind == "unknown" and self.processed)
        if not can_be_retaken or self.source.record:
            return None
        return build_retake_hint(self.reason_codes, self.quality.glare if self.quality else 0)

    @property
    def is_test(self) -> bool:
        """Whether the item came in a cash letter with the test flag, and so is never paid."""
        return bool(self.source.record and self.source.record.test)

    @property
    def reason_codes(self) -> list[ReasonCode]:
        return [reason.code for reason in self.reasons]
