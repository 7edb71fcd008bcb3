"""Purging, and the expiry of images."""

import os
import time

import pytest

from tellerline.ledger.presentments import PresentmentIndex
from tellerline_training.synthetic.letters import CashLetterItem
from tests.operations import home_only, stack_only
from tests.specimens import HANDWRITTEN, MISMATCH, NOTE, PRINTED, build_cash_letter
from tests.trays import DEPOSIT_ACCOUNT, draw_ticket, write_scans

LETTER = build_cash_letter(
    CashLetterItem(231840, type="61"), CashLetterItem(231840, PRINTED.read_bytes())
)


def list_stored_data(installation):
    """Return the stored item data: the set of row key prefixes, and the list of object keys.

    On a stack, each version of an object is listed.
    """
    row_prefixes = {key.partition("#")[0] for key, _ in installation.stores.rows.scan("")}
    object_keys = []
    if stack := installation.stack:
        for bucket_name in ("uploads", "work", "results", "models"):
            listing = stack.s3.list_object_versions(
                Bucket=getattr(stack.settings, f"{bucket_name}_bucket")
            )
            object_keys += [version["Key"] for version in listing.get("Versions", [])]
    else:
        home = installation.context.settings.home
        object_keys = [
            path.relative_to(home).as_posix() for path in home.glob("*/**/*") if path.is_file()
        ]
    return row_prefixes - {"ledger", "purged", "export"}, [
        key for key in object_keys if not key.startswith("models/")
    ]


def test_a_purge_removes_the_items_with_everything_derived_from_them(installation):
    path = installation.write_file("day.x937", LETTER)
    installation.process(path)
    item_ids = [result["id"] for result in installation.process(path)]
    installation.desk.enroll_as_reference(
        item_ids[1], installation.stores.items.get(item_ids[1]).version
    )
    installation.export()
    data_before = list_stored_data(installation)
    (plan,) = installation.run("purge", *item_ids, "--dry-run")
    assert (plan["items"], plan["references"]) == (item_ids, 1)
    assert list_stored_data(installation) == data_before
    installation.run("purge", *item_ids)
    assert list_stored_data(installation) == (set(), [])
    assert installation.run("find", "--account", "5501234567") == []
    (status,) = installation.run("status")
    assert (status["accept"], status["days"]) == (0, [])


@home_only
def test_an_accounts_deposit_ticket_is_found_and_purged(installation):
    (ticket,) = installation.process(
        write_scans(installation.directory / "tray", draw_ticket([2500]))
    )
    for query in (("--account", DEPOSIT_ACCOUNT), ("--amount", "25.00")):
        assert [result["id"] for result in installation.run("find", *query)] == [ticket["id"]]
    installation.run("purge", "--routing", "123456780", "--account", DEPOSIT_ACCOUNT)
    assert list_stored_data(installation) == (set(), [])


@stack_only
def test_a_purge_keeps_an_upload_that_contains_an_unpurged_item(installation):
    credit, check = installation.process(installation.write_file("day.x937", LETTER))
    installation.run("purge", check["id"])
    keys = list_stored_data(installation)[1]
    assert {"incoming/day.x937", f"results/{credit['id']}.json"} <= set(keys)
    assert [key for key in keys if check["id"] in key] == []


def test_an_interrupted_purge_can_be_run_again(installation, monkeypatch):
    item_ids = [installation.process(path)[0]["id"] for path in (PRINTED, HANDWRITTEN)]
    original_remove = PresentmentIndex.remove

    def interrupt_second_removal(index, item_id):
        if item_id == item_ids[1]:
            raise KeyboardInterrupt
        original_remove(index, item_id)

    with monkeypatch.context() as patch:
        patch.setattr(PresentmentIndex, "remove", interrupt_second_removal)
        installation.run("purge", *item_ids, expected_status=130)
    assert installation.run("purge", *item_ids)[0]["items"] == item_ids[1:]
    assert list_stored_data(installation) == (set(), [])


@home_only
@pytest.mark.parametrize(
    ("age_days", "expected_kept"), [(91, ("long retention", "held")), (2556, ("held",))]
)
def test_images_expire_after_their_items_retention_period_unless_the_item_is_held(
    installation, home, age_days, expected_kept
):
    policy_path = installation.write_file("policy.toml", "keep_images_days = 2555")
    item_ids = {
        "long retention": installation.process(PRINTED, "--policy", policy_path)[0]["id"],
        "default retention": installation.process(HANDWRITTEN)[0]["id"],
        "held": installation.process(MISMATCH)[0]["id"],
    }
    installation.process(PRINTED)
    for path in (home / ".expired", *home.glob("images/*")):
        os.utime(path, (time.time() - age_days * 86_400,) * 2)
    installation.process(NOTE)
    assert {path.stem for path in home.glob("images/*")} == {
        item_ids[name] for name in expected_kept
    }


@stack_only
def test_a_stack_refuses_a_policy_that_sets_keep_images_days(installation):
    policy_path = installation.write_file("policy.toml", "keep_images_days = 2555")
    installation.process(PRINTED, "--policy", policy_path, expected_status=2)
