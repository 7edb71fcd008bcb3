"""Each account's reference checks and its history of cleared (paid and not returned) checks."""

from collections.abc import Iterator
from datetime import UTC, date, datetime

from pydantic import BaseModel, Json

from tellerline.domain.errors import TellerlineError, UsageError
from tellerline.domain.hashing import hash_values
from tellerline.domain.result import Check
from tellerline.fraud.features import CheckFeatures, RecognizedCheck
from tellerline.fraud.history import MAX_HISTORY_LENGTH, PastCheck
from tellerline.fraud.model import FraudModel
from tellerline.ledger.image_archive import encode_upright_jpeg
from tellerline.ledger.reference_features import deserialize_features, serialize_features
from tellerline.ledger.tables import Table
from tellerline.storage import ObjectStore, RowStore

MAX_REFERENCES = 12


def get_account_id(routing: str, account: str) -> str:
    """Return a hash of the account for storage keys, which may be logged."""
    return hash_values(routing.lstrip("0"), account.lstrip("0"))


class ReferenceCheck(BaseModel):
    id: str
    routing: str
    account: str
    serial: str | None
    source: str
    by: str
    """The user who enrolled the check."""
    at: datetime

    @property
    def account_id(self) -> str:
        return get_account_id(self.routing, self.account)

    @property
    def key(self) -> str:
        """The object key of the reference's .jpg and .npz files, without the extension."""
        return f"accounts/{self.account_id}/{self.id}"


class _HistoryEntry(BaseModel):
    item_id: str
    business_day: date
    check: PastCheck


class _Account(BaseModel):
    references: Json[list[ReferenceCheck]]
    history: Json[list[_HistoryEntry]] = []


def _list_account_ids(check: Check | None) -> list[str]:
    if not (check and check.routing):
        return []
    return [get_account_id(check.routing.value, account) for account in check.get_account_numbers()]


def _list_other_references(
    account: _Account | None, reference: ReferenceCheck
) -> list[ReferenceCheck]:
    return [other for other in account.references if other.id != reference.id] if account else []


class ReferenceRepository:
    def __init__(self, objects: ObjectStore, rows: RowStore) -> None:
        self._objects, self._accounts = objects, Table(rows, "account", _Account)

    def list_for_account(self, routing: str, account: str) -> list[ReferenceCheck]:
        stored = self._accounts.read(get_account_id(routing, account))
        return stored.references if stored else []

    def _read_accounts(self, check: Check | None) -> Iterator[_Account]:
        return filter(None, map(self._accounts.read, _list_account_ids(check)))

    def list_for_check(self, check: Check | None) -> list[ReferenceCheck]:
        return [
            reference for account in self._read_accounts(check) for reference in account.references
        ]

    def list_history(self, check: Check) -> list[PastCheck]:
        """Return the cleared checks of the account of `check`, the latest first."""
        return [entry.check for account in self._read_accounts(check) for entry in account.history]

    def _replace_history_entry(
        self, item_id: str, check: Check | None, *new_entries: _HistoryEntry
    ) -> None:
        def update_history(old: _Account | None) -> _Account | None:
            if old is None:
                return None
            entries = [*new_entries, *(entry for entry in old.history if entry.item_id != item_id)]
            entries.sort(key=lambda entry: (entry.business_day, entry.item_id), reverse=True)
            return old.model_copy(update={"history": entries[:MAX_HISTORY_LENGTH]})

        for account_id in _list_account_ids(check):
            self._accounts.update(account_id, update_history)

    def add_to_history(self, item_id: str, business_day: date, check: Check) -> None:
        """Record the values of a cleared check. An account with no references has no history."""
        entry = _HistoryEntry(
            item_id=item_id, business_day=business_day, check=PastCheck.from_check(check)
        )
        self._replace_history_entry(item_id, check, entry)

    def remove_from_history(self, item_id: str, check: Check | None) -> None:
        self._replace_history_entry(item_id, check)

    def list_all(self) -> Iterator[ReferenceCheck]:
        for _, account in self._accounts.scan():
            yield from account.references

    def _read_object(self, key: str) -> bytes:
        if (stored := self._objects.read(key)) is None:
            raise TellerlineError(f"The reference {key} is missing: remove it, or enroll it again.")
        return stored.data

    def read_image(self, reference: ReferenceCheck) -> bytes:
        """Return the reference's JPEG, which is cropped to the check and upright."""
        return self._read_object(f"{reference.key}.jpg")

    def load_features(self, reference: ReferenceCheck, model: FraudModel) -> CheckFeatures:
        data = self._read_object(f"{reference.key}.npz")
        return deserialize_features(data, model, lambda: self.read_image(reference))

    def add(
        self,
        view: RecognizedCheck,
        model: FraudModel,
        routing: str,
        account: str,
        source: str,
        actor: str,
    ) -> ReferenceCheck:
        """Store `view` as a reference of the account. Adding the same image again replaces it."""
        serial = view.check.serial or view.check.number
        reference = ReferenceCheck(
            id=hash_values(get_account_id(routing, account), view.page.tobytes().hex())[:12],
            routing=routing,
            account=account,
            serial=serial.value if serial else None,
            source=source,
            by=actor,
            at=datetime.now(UTC),
        )

        def append_reference(old: _Account | None) -> _Account:
            if len(others := _list_other_references(old, reference)) >= MAX_REFERENCES:
                raise UsageError(f"The account has {MAX_REFERENCES} references: remove one first.")
            return _Account.model_construct(
                references=[*others, reference], history=old.history if old else []
            )

        # Raise UsageError for too many references now, before any object is written.
        append_reference(self._accounts.read(reference.account_id))
        image = encode_upright_jpeg(view.picture, view.layout.corners)
        self._objects.write(f"{reference.key}.jpg", image)
        features = serialize_features(view.extract_features(model.networks), model)
        self._objects.write(f"{reference.key}.npz", features)
        self._accounts.update(reference.account_id, append_reference)
        return reference

    def remove(self, reference: ReferenceCheck) -> None:
        """Delete the objects before the row, so that an interrupted removal can be repeated."""

        def remove_reference(old: _Account | None) -> _Account | None:
            others = _list_other_references(old, reference)
            return old.model_copy(update={"references": others}) if old and others else None

        for extension in ("jpg", "npz"):
            self._objects.delete(f"{reference.key}.{extension}")
        self._accounts.update(reference.account_id, remove_reference)
