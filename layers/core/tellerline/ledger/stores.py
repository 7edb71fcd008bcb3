"""The stores of one home or one stack, with the repositories over them."""

from collections.abc import Callable
from dataclasses import dataclass

from tellerline.ledger.deposits import DepositRepository
from tellerline.ledger.exports import ExportStateRepository
from tellerline.ledger.leases import LeaseRepository
from tellerline.ledger.presentments import PresentmentIndex
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.references import ReferenceRepository
from tellerline.ledger.repository import ItemRepository
from tellerline.ledger.shadows import ShadowRepository
from tellerline.ledger.sources import SourceClaims
from tellerline.ledger.summaries import SummaryRepository
from tellerline.ledger.users import UserRepository
from tellerline.lists.store import ListStore
from tellerline.registry.versions import Registry
from tellerline.storage import ObjectStore, RowStore


@dataclass
class Stores:
    models: ObjectStore
    """The store of the model registry, the lists and the reference checks."""
    results: ObjectStore
    """The store of the result files, the summaries and the image archive."""
    rows: RowStore
    announce: Callable[[ItemRecord, int], None] | None = None
    """Takes a record and an index into its `decisions`, and sends that event. None in a home."""

    def __post_init__(self) -> None:
        self.registry = Registry(self.models)
        self.lists = ListStore(self.models)
        self.references = ReferenceRepository(self.models, self.rows)
        self.items = ItemRepository(self.rows)
        self.exports = ExportStateRepository(self.rows)
        self.deposits = DepositRepository(self.rows)
        self.leases = LeaseRepository(self.rows)
        self.users = UserRepository(self.rows)
        self.shadows = ShadowRepository(self.rows)
        self.sources = SourceClaims(self.rows)
        self.presentments = PresentmentIndex(self.rows)
        self.summaries = SummaryRepository(self.results, self.rows, self.items)
