"""End-to-end tests of a business day: the manual's example, and a small run of the benchmark."""

import re
import shlex
from pathlib import Path

from benchmarks.day import DayRunner, run_day
from tests.operations import read_csv
from tests.specimens import AS_OF, ROOT
from tests.trays import draw_check, draw_ticket, interleave_backs, write_scans


def test_the_example_commands_in_the_deposits_manual_succeed(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs/deposits.md").read_text(encoding="utf-8")
    script, invoices_csv = (
        re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1] for language in ("sh", "csv")
    )
    Path("open-invoices.csv").write_text(invoices_csv)
    write_scans(Path("tray"), *interleave_backs(draw_ticket([10000]), draw_check(10000, 1101)))
    for line in script.splitlines():
        arguments = shlex.split(line, comments=True)[1:]
        status, output, errors = command(*arguments, *["--as-of", AS_OF] * ("process" in arguments))
        assert status == 0, errors
    assert "The day reconciles" in output
    postings = [row for row in read_csv(Path("postings.csv")) if row["kind"] == "check"]
    assert [(row["invoice"], row["amount"]) for row in postings] == [("'INV-1043", "100.00")]


def test_the_day_benchmark_reconciles_and_sends_only_whole_deposits_after_two_killed_runs(
    command, monkeypatch, tmp_path
):
    # Only the runs that are killed need a process of their own.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        DayRunner, "run_command", lambda _, *arguments: command(*arguments, "--json")[1]
    )
    metrics = run_day(tmp_path, deposit_count=2, check_count=4, is_duplex=False)
    assert (metrics["violations"], metrics["reconciled"], metrics["results"]) == ([], True, 6)
    assert (metrics["received"], metrics["sent"]) == (metrics["drawn"], metrics["in_letters"])
    assert (metrics["deposits"], metrics["right_suspects"]) == ({"accepted": 1, "held": 1}, 1)
