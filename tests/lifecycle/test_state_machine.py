"""Ledger invariants under any order of process, correct, decide, rescreen, export and kill.

Recognition is mocked: each file is a cash letter of one check, whose fields are copied from its
X9 record.
"""

import math
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from itertools import count
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tellerline.domain.lists import IssuedCheck, IssuedList, WatchList, WatchListEntry
from tellerline.domain.model_versions import MODEL_NAMES
from tellerline.domain.options import Options
from tellerline.domain.result import Check, Payee, Reading, Reason, Result, Signed
from tellerline.domain.settings import Settings
from tellerline.ledger.outbox import get_result_key
from tellerline.ledger.records import STATUSES
from tellerline.ledger.stores import Stores
from tellerline.names.model import NamesModel
from tellerline.operations.export import Exporter
from tellerline.operations.queries import count_by_status, get_day_totals
from tellerline.operations.rescreen import rescreen_items
from tellerline.pipeline import workers
from tellerline.pipeline.batches import process_files
from tellerline.pipeline.context import build_context
from tellerline.pipeline.stages import get_stage, run_stage
from tellerline.registry.cache import ModelCache
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline.registry.versions import Registry
from tellerline.rules.letter_records import fill_from_record
from tellerline.storage.directory import DirectoryStore
from tellerline.storage.sqlite import SqliteRowStore
from tellerline_cli.spreadsheet import format_row, open_spreadsheet
from tellerline_training.synthetic.letters import CashLetterItem
from tests.operations import correct_field, open_desk, read_csv, submit_decision
from tests.specimens import AS_OF, build_cash_letter

PAYEES_BY_SERIAL = {"1001": "Northern Gas Company", "1002": "Ivan Sidorov", "1003": "Corner Shop"}
NAMES_MODEL = NamesModel(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "names"))
LIST_HOLD_CODES = {"issued_void", "issued_amount_mismatch", "watchlist_payee"}
SERIALS = st.sampled_from(sorted(PAYEES_BY_SERIAL))
SERIAL_SETS = st.frozensets(SERIALS)
# None for no kill, or (whether to count from the first rename, number of writes before the kill).
KILL_POINTS = (
    st.none()
    | st.tuples(st.just(False), st.integers(0, 12))
    | st.tuples(st.just(True), st.integers(0, 2))
)


class SimulatedKill(BaseException):
    """Simulates SIGKILL: once it is raised, every further write raises it too."""


@contextmanager
def kill_at_write(kill_point):
    """Raise `SimulatedKill` before the write at `kill_point`, if any, and end the block there."""
    is_waiting_for_rename, remaining_write_count = kill_point or (False, math.inf)

    def wrap_write(write):
        def write_unless_killed(*arguments, **options):
            nonlocal is_waiting_for_rename, remaining_write_count
            if is_waiting_for_rename:
                is_waiting_for_rename = write.__name__ != "replace"
            elif (remaining_write_count := remaining_write_count - 1) < 0:
                raise SimulatedKill
            return write(*arguments, **options)

        return write_unless_killed

    with ExitStack() as patches, suppress(SimulatedKill):
        for patch_target, method_name in (
            (SqliteRowStore, "compare_and_swap"),
            (Path, "replace"),
            (Path, "unlink"),
        ):
            patches.enter_context(
                patch.object(
                    patch_target, method_name, wrap_write(getattr(patch_target, method_name))
                )
            )
        yield


def build_check_from_record(item, is_blurred):
    record, accepted_fields = item.result.source.record, {"confidence": 1, "accepted": True}
    check = Check(
        country="US",
        date=Reading(value=AS_OF, **accepted_fields),
        payee=Payee(value=PAYEES_BY_SERIAL[record.serial], **accepted_fields),
        signed=Signed(value=True, **accepted_fields),
    )
    reasons = [Reason(code="image_out_of_focus", message="")] * is_blurred
    return item.with_result(*reasons, check=fill_from_record(check, record))


def build_issued_list(stopped_serials):
    rows = [
        IssuedCheck("", serial, Decimal(f"{serial}.00"), "", serial in stopped_serials)
        for serial in PAYEES_BY_SERIAL
    ]
    return IssuedList(rows=rows)


class LifecycleMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        self.directory = Path(tempfile.mkdtemp())
        self.cleanup.callback(shutil.rmtree, self.directory)
        for replacement in (
            patch.object(workers, "_read_part", self.read_part),
            patch.object(ModelCache, "load", lambda *_: NAMES_MODEL),
            patch.object(Registry, "get_shadow_versions", lambda _: {}),
            patch.object(
                Registry, "get_production_versions", lambda _: dict.fromkeys(MODEL_NAMES, "1")
            ),
        ):
            self.cleanup.enter_context(replacement)
        objects, rows = DirectoryStore(self.directory), SqliteRowStore(self.directory / "ledger")
        rows._connection.execute("PRAGMA synchronous = OFF")
        self.stores = Stores(objects, objects, rows)
        self.context = build_context(Settings(home=self.directory), self.stores)
        self.desk, self.export_numbers = open_desk(self.context), count()
        self.stopped_serials, self.watched_serials = frozenset(), frozenset()
        self.results, self.option_stops_by_item_id = {}, {}
        self.reviewed_id, self.overridden_ids = None, set()

    def read_part(self, part, settings):
        items = [build_check_from_record(item, self.is_blurred) for item in part]
        return run_stage(get_stage("generate_aliases"), items, self.context)

    def list_rows(self):
        return [row for path in sorted(self.directory.glob("*.csv")) for row in read_csv(path)]

    @initialize()
    def process_first_check(self):
        self.process_check("1001", "a", None, None)

    @rule(
        serial=SERIALS,
        directory_name=st.sampled_from("ab"),
        hold_cause=st.sampled_from([None, None, "stop given", "blurred"]),
        kill_point=KILL_POINTS,
    )
    def process_check(self, serial, directory_name, hold_cause, kill_point):
        """Process one check. `hold_cause` applies only to this run, not to later repeats."""
        is_stop_given, self.is_blurred = hold_cause == "stop given", hold_cause == "blurred"
        path = self.directory / directory_name / serial
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(
                build_cash_letter(CashLetterItem(int(serial) * 100, on_us=f"5501234567/{serial}"))
            )
        issued = self.stores.lists.save(build_issued_list({serial})) if is_stop_given else None
        options = Options.parse({"as_of": AS_OF, "issued": issued})
        with kill_at_write(kill_point), process_files([path], options, self.context) as updates:
            for result in (result for progress in updates for result in progress.results):
                if is_stop_given:
                    self.option_stops_by_item_id[result.id] = serial

    @rule(serials=SERIAL_SETS)
    def set_stop_payments(self, serials):
        self.stores.lists.set_standing("issued", build_issued_list(serials))
        self.stopped_serials = serials

    @rule(serials=SERIAL_SETS)
    def set_watch_list(self, serials):
        names = ["Acme Holdings", *(PAYEES_BY_SERIAL[serial] for serial in sorted(serials))]
        self.stores.lists.set_standing(
            "watchlist", WatchList(rows=list(map(WatchListEntry, names)))
        )
        self.watched_serials = serials

    @rule(kill_point=KILL_POINTS)
    def rescreen_checks(self, kill_point):
        with kill_at_write(kill_point):
            list(rescreen_items(self.stores, self.context.screener, {}))

    @rule(
        index=st.integers(0, 5),
        # A number is an amount to key.
        action=st.sampled_from(["accept", "reject", "75", "80"]),
        kill_point=KILL_POINTS,
    )
    def review_item(self, index, action, kill_point):
        item_id = list(self.results)[index % len(self.results)]
        with kill_at_write(kill_point):
            if action == "accept":
                self.reviewed_id = item_id
                self.overridden_ids.add(item_id)
                submit_decision(self.desk, item_id, accept=True)
            elif action == "reject":
                submit_decision(self.desk, item_id, accept=False)
            else:
                correct_field(self.desk, item_id, "amount", action)

    @rule(statuses=st.sampled_from([STATUSES, ("accept",)]), kill_point=KILL_POINTS)
    def export_rows(self, statuses, kill_point):
        def write_file(target, rows):
            with open_spreadsheet(target, ".csv") as write_row:
                for record, entry in rows:
                    write_row(format_row(record.result, record.received_at, entry))

        path = self.directory / f"{next(self.export_numbers):03}.csv"
        exporter = Exporter(self.stores, self.context.screener, "pat", lambda message: None)
        with kill_at_write(kill_point):
            exporter.export_items(path, statuses, write_file)
        for row in read_csv(path) if path.exists() else []:
            if row["decision"] == "accept" and row["id"] not in self.overridden_ids:
                assert row["serial"].lstrip("'") not in self.stopped_serials | self.watched_serials
                assert row["id"] not in self.option_stops_by_item_id

    @rule(serial=SERIALS)
    def stop_payment_just_before_export(self, serial):
        self.set_stop_payments(self.stopped_serials | {serial})
        self.export_rows(STATUSES, kill_point=None)

    def is_cause_present(self, code, result):
        """Return whether the cause of a hold remains, whatever has been keyed or listed since."""
        serial = result.source.record.serial
        return {
            "issued_void": serial in self.stopped_serials
            or result.id in self.option_stops_by_item_id,
            "watchlist_payee": serial in self.watched_serials,
            "duplicate": True,
            "image_out_of_focus": True,
        }.get(code, False)

    @invariant()
    def assert_no_hold_ends_while_its_cause_remains(self):
        # An id can depend on the temporary directory's name, so id order differs between runs.
        records = sorted(self.stores.items.scan(), key=lambda record: record.received_at)
        results = {record.result.id: record.result for record in records}
        assert results.keys() >= self.results.keys()
        for item_id, old_result in self.results.items():
            ended_codes = set(old_result.reason_codes) - set(results[item_id].reason_codes)
            if item_id != self.reviewed_id:
                assert not any(self.is_cause_present(code, old_result) for code in ended_codes)
                is_released = (
                    old_result.decision != "accept" and results[item_id].decision == "accept"
                )
                assert not is_released or ended_codes <= LIST_HOLD_CODES
        self.results, self.reviewed_id = results, None

    @invariant()
    def assert_one_first_presentment_per_check(self):
        counts_by_serial = Counter(
            record.result.source.record.serial
            for record in self.stores.items.scan()
            if "duplicate" not in [r.code for r in record.result.reasons + record.result.overridden]
        )
        # Accepting a duplicate holds its unpaid original too, which leaves no first presentment.
        assert max(counts_by_serial.values(), default=0) <= 1

    @invariant()
    def assert_each_check_is_exported_at_most_once(self):
        rows = [row for row in self.list_rows() if row["decision"] == "accept"]
        assert max(Counter(row["id"] for row in rows).values(), default=0) <= 1
        counts_by_serial = Counter(
            row["serial"] for row in rows if "duplicate" not in row["overridden"]
        )
        assert max(counts_by_serial.values(), default=0) <= 1

    def assert_final_totals(self):
        """After one more export, every accepted check is exported, and the totals reconcile."""
        self.export_rows(STATUSES, kill_point=None)
        self.assert_each_check_is_exported_at_most_once()
        records, paid_by_item_id = list(self.stores.items.scan()), Counter()
        for row in self.list_rows():
            if row["decision"] in ("accept", "adjustment"):
                paid_by_item_id[row["id"]] += Decimal(row["amount"])
        for record in records:
            result = record.result
            if record.status != "review":
                amount = Decimal(result.check.amount.value) if record.status == "accept" else 0
                assert paid_by_item_id[result.id] == amount
            stored = self.stores.results.read(get_result_key(result.id))
            assert Result.model_validate_json(stored.data) == result
        assert +Counter(count_by_status(self.stores)) == Counter(
            record.status for record in records
        )
        days = {record.business_day for record in records}
        exported_totals = [get_day_totals(self.stores, day)["exported"] for day in days]
        assert sum(total.cents.get("USD", 0) for total in exported_totals) == 100 * sum(
            paid_by_item_id.values()
        )

    def teardown(self):
        with self.cleanup:
            self.assert_final_totals()


TestLifecycle = LifecycleMachine.TestCase
TestLifecycle.settings = settings(settings.get_profile("seeded"), stateful_step_count=30)
