"""Item identity: whether an input is a new item, a repeat of one, or a duplicate presentment."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
from PIL import Image

import tellerline
from tellerline.domain.hashing import hash_values
from tellerline.domain.options import Options
from tellerline.pipeline import split
from tellerline.pipeline.batches import process_files
from tellerline.pipeline.stages import read_check
from tellerline.storage.directory import DirectoryStore
from tellerline.storage.local_files import compute_checksum
from tellerline_training.synthetic.letters import CashLetterItem
from tests.operations import get_outcome, get_payments, home_only, submit_decision
from tests.specimens import (
    AS_OF,
    HANDWRITTEN,
    NOTE,
    PRINTED,
    build_cash_letter,
    encode_image,
    load_printed_check,
)

CHECK = CashLetterItem(231840, PRINTED.read_bytes())
CREDIT = CashLetterItem(231840, type="61")
OPTIONS = Options.parse({"as_of": AS_OF})


def test_one_check_saved_in_two_directories_is_paid_once(installation):
    first_path, second_path = (
        installation.write_file(f"{day}/001", PRINTED) for day in ("monday", "friday")
    )
    (first,), (second,) = installation.process(first_path), installation.process(second_path)
    upload_name = "incoming/001" if installation.stack else "001"
    assert first["id"] == hash_values(upload_name, compute_checksum(PRINTED), 1)
    assert (get_outcome(second), second["repeat"]) == (("review", ["duplicate"]), False)
    assert second["fraud"]["signals"][0]["first_item"] == first["id"] != second["id"]
    for path, expected in ((first_path, first), (second_path, second)):
        (repeat,) = installation.process(path)
        assert (repeat["id"], repeat["repeat"]) == (expected["id"], True)
        assert get_outcome(repeat) == get_outcome(expected)
    assert get_payments(installation.export("--only", "accept")) == [("accept", "2318.40")]


def test_every_item_of_a_cash_letter_resent_under_another_name_is_a_duplicate(installation):
    letter = build_cash_letter(CREDIT, CHECK)
    resent_letter = build_cash_letter(CREDIT, CHECK, encoding="ascii")
    assert resent_letter != letter
    first_results = installation.process(installation.write_file("day.x937", letter))
    assert [result["decision"] for result in first_results] == ["accept"] * 2
    for name, data in (("copy.x937", letter), ("resent.x937", resent_letter)):
        results = installation.process(installation.write_file(name, data))
        assert list(map(get_outcome, results)) == [("review", ["duplicate"])] * 2


@home_only
@pytest.mark.parametrize(
    ("item", "letter_options", "decision"),
    [
        (replace(CHECK, type="31"), {}, "reject"),
        (CHECK, {"collection_type": "00"}, "reject"),
        (CHECK, {"is_test": True}, "accept"),
    ],
    ids=["return", "preliminary", "test"],
)
def test_return_preliminary_and_test_items_are_not_paid_and_cause_no_later_duplicate(
    installation, item, letter_options, decision
):
    path = installation.write_file("other.x937", build_cash_letter(item, **letter_options))
    (result,) = installation.process(path)
    assert result["decision"] == decision
    if decision == "reject":
        with pytest.raises(tellerline.UsageError, match="not payable"):
            submit_decision(installation.desk, result["id"], accept=True)
    assert installation.export("--only", "accept") == []
    (production_result,) = installation.process(
        installation.write_file("day.x937", build_cash_letter(CHECK))
    )
    assert production_result["decision"] == "accept"


@home_only
def test_a_truncated_letter_does_not_reconcile(installation):
    path = installation.write_file("day.x937", build_cash_letter(CHECK)[:-84])
    assert "It does NOT reconcile." in installation.command("process", path, "--as-of", AS_OF)[1]
    assert installation.run("status")[0]["unfinished"] == []


def build_page_of_two_checks():
    page = Image.new("L", (1700, 2200), 255)
    page.paste(load_printed_check(), (250, 100))
    page.paste(Image.open(HANDWRITTEN).convert("L"), (250, 1400))
    return page


def test_each_check_on_a_page_becomes_a_separate_item(installation):
    note = Image.open(NOTE)
    tiff_data = encode_image(
        build_page_of_two_checks(), "TIFF", save_all=True, append_images=[note]
    )
    path, drawing_directory = (
        installation.write_file("pages.tif", tiff_data),
        installation.directory / "drawn",
    )
    *checks, _ = results = installation.process(path, "--draw", drawing_directory)
    positions = [(r["source"]["item"], r["source"]["document_index"]) for r in results]
    assert positions == [(1, 1), (1, 2), (2, 1)]
    assert [result["kind"] for result in results] == ["check", "check", "note"]
    assert [check["check"]["amount"]["value"] for check in checks] == ["2318.40", "142.75"]
    upload_name = "incoming/pages.tif" if installation.stack else "pages.tif"
    assert results[0]["id"] == hash_values(upload_name, compute_checksum(path), 1)
    assert all(list(drawing_directory.glob(f"*-{check['id'][:8]}.png")) for check in checks)
    assert [result["repeat"] for result in installation.process(path)] == [True] * 3
    assert installation.run("status")[0]["unfinished"] == []


@home_only
def test_each_check_on_a_page_is_enrolled_and_can_be_labelled(installation):
    path = installation.write_file("page.png", encode_image(build_page_of_two_checks()))
    assert [reference.serial for reference in tellerline.enroll(path)] == ["1044", "1041"]
    label_lines = "page.png,2,142.75\npage.png,1,2318.40\npage.png,3,1.00\n"
    (amount_measures,) = installation.run(
        "evaluate",
        installation.write_file("labels.csv", f"file,document_index,amount\n{label_lines}"),
    )
    assert amount_measures["top"]["count"] == 2


@home_only
def test_a_cash_letter_image_of_two_checks_is_one_item_held_as_several_documents(installation):
    item = replace(CHECK, front=encode_image(build_page_of_two_checks()))
    (result,) = installation.process(installation.write_file("day.x937", build_cash_letter(item)))
    assert "several_documents" in get_outcome(result)[1]


@home_only
def test_only_one_of_two_concurrent_runs_reports_each_check_as_new(installation):
    files, context = [PRINTED, HANDWRITTEN], installation.context
    with process_files(files, OPTIONS, context) as first_run:
        first_repeats = [next(first_run).results[0].repeat]
        with process_files(files, OPTIONS, context) as second_run:
            second_repeats = [progress.results[0].repeat for progress in second_run]
            first_repeats.append(next(first_run).results[0].repeat)
    assert (first_repeats, second_repeats) == ([False, True], [True, False])


def interrupt_run(context, files):
    with pytest.raises(KeyboardInterrupt), process_files(files, OPTIONS, context) as updates:
        next(updates)
        raise KeyboardInterrupt


@home_only
def test_a_resumed_run_reports_recorded_items_as_new_without_reading_them_again(
    installation, monkeypatch
):
    interrupt_run(installation.context, [PRINTED, NOTE])
    with monkeypatch.context() as patch:
        patch.setattr(read_check, "read_check", lambda item, context: 1 / 0)
        (resumed,) = installation.process(PRINTED)
    assert (resumed["decision"], resumed["repeat"]) == ("accept", False)
    assert installation.process(PRINTED)[0]["repeat"]


@home_only
def test_a_rerun_after_sigint_reports_every_item_as_new(installation):
    items = (CashLetterItem(cents, b"no image", on_us=f"7/{cents}") for cents in range(1, 300))
    path = installation.write_file("day.x937", build_cash_letter(*items))
    arguments = [sys.executable, "-m", "tellerline_cli", "process", path, "--json"]
    # If pytest runs as a shell's background job, the child would inherit SIG_IGN for SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.stdout.read()
    assert process.returncode == 130
    assert [result["repeat"] for result in installation.process(path)] == [False] * 299


@home_only
def test_a_resumed_run_applies_a_watch_list_set_after_the_interruption(installation):
    interrupt_run(installation.context, [PRINTED, NOTE])
    installation.run(
        "lists", "set", "watchlist", installation.write_file("w.txt", "Northern Gas Co")
    )
    assert get_outcome(installation.process(PRINTED)[0]) == ("review", ["watchlist_payee"])


@home_only
def test_modifying_a_letter_during_a_repeat_keeps_the_stored_decisions(installation, monkeypatch):
    monkeypatch.setattr(split, "ITEMS_PER_PART", 1)
    items = CHECK, CashLetterItem(14275, HANDWRITTEN.read_bytes(), on_us="5501234567/1041")
    path = installation.write_file("day.x937", build_cash_letter(*items))
    assert [result["decision"] for result in installation.process(path)] == ["accept"] * 2
    with process_files([path], OPTIONS, installation.context) as updates:
        next(updates)
        os.utime(path, (1, 1))
        (failure,) = next(updates).results
    assert (failure.processed, failure.reason_codes) == (False, ["step_failed"])
    assert installation.run("status")[0]["accept"] == 2


@home_only
def test_result_files_match_the_ledger_after_a_failed_write_and_a_replay(
    installation, monkeypatch, home
):
    path = installation.write_file("day.x937", build_cash_letter(CREDIT, CHECK))
    write_object = DirectoryStore.write

    def fail_second_result(store, key, data):
        if key.startswith("results/") and list(home.glob("results/*")):
            raise OSError("No space left on device")
        write_object(store, key, data)

    with monkeypatch.context() as patch:
        patch.setattr(DirectoryStore, "write", fail_second_result)
        installation.process(path, expected_status=1)
    (result_file,) = home.glob("results/*")
    assert installation.stores.items.get(result_file.stem).status == "accept"
    installation.run("replay")
    assert len(list(home.glob("results/*"))) == installation.run("status")[0]["accept"] == 2
