"""Minimum accuracy on real images outside the training data. docs/figures.md has the results."""

import re
from itertools import permutations
from pathlib import Path

import pytest
from rapidfuzz.distance import Levenshtein

import tellerline
from benchmarks.checks import Processor, load_labels, measure_straight_through
from benchmarks.fraud import measure_handwriting, measure_invalid_checks
from infra.sandbox.stack import start_sandbox
from tellerline.checks.amounts import decode_amounts
from tellerline.checks.documents import detect_documents
from tellerline.checks.lines import Field
from tellerline.checks.reader import CheckReader
from tellerline.checks.transcription import Transcriber
from tellerline.confidence import DecisionModel
from tellerline.domain.countries import COUNTRIES
from tellerline.images.documents import Document
from tellerline.images.finder import Finder
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.evaluation.labels import load_labelled_checks
from tests.specimens import AS_OF, DATA, needs_real_data

pytestmark = needs_real_data


@pytest.fixture
def evaluate(command):
    def run_evaluate(*arguments):
        status, lines, errors = command("evaluate", *arguments, "--as-of", AS_OF, "--json")
        assert (status, errors) == (0, "")
        return {(line["field"], line["set"]): line for line in lines}

    return run_evaluate


def test_check_fields_reach_their_minimum_recognition_rates(evaluate):
    measures = evaluate(DATA / "checks")
    assert measures["amount", "us-pen"]["top"]["rate"] >= 0.95
    assert measures["amount", "all"]["subs"]["count"] == 0
    for field, min_rate in {"amount": 0.9, "date": 0.8, "routing": 0.9}.items():
        assert measures[field, "all"]["rec"]["rate"] >= min_rate


def test_dollar_notes_are_accepted_and_no_note_is_misclassified(evaluate):
    measures = evaluate(
        *(DATA / "notes" / subdirectory for subdirectory in ("usd/dev", "odd", "foreign"))
    )
    assert measures["note", "dev"]["rec"]["rate"] >= 0.97
    assert measures["note", "all"]["subs"]["count"] == 0


def test_the_aws_stack_and_the_local_api_give_equal_results():
    paths = [
        *sorted(DATA.glob("checks/us-pen/*.jpg"))[::6],
        *sorted(DATA.glob("notes/usd/dev/*/*"))[::70],
    ]
    paths.sort(key=lambda path: path.name)
    with start_sandbox() as stack:
        for path in paths:
            stack.put_upload(f"incoming/{path.name}", path.read_bytes(), **{"as-of": AS_OF})
        stack.wait_until_idle()
        stack_results = stack.list_results()
    local_results, excluded_fields = tellerline.process(*paths, as_of=AS_OF), {"id", "source"}
    assert [result.model_dump(exclude=excluded_fields) for result in stack_results] == [
        result.model_dump(exclude=excluded_fields) for result in local_results
    ]


def test_courtesy_and_legal_amounts_of_different_checks_are_never_accepted_together():
    """Test every pair of real amounts whose edit distance is 1 or 2."""
    package = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "reader")
    reader, finder = (
        CheckReader(package),
        Finder(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "finder")),
    )
    decision_model = DecisionModel.model_validate(package.manifest.thresholds["amount"])
    transcriber, amounts = Transcriber(package.files), []
    for check in load_labelled_checks(DATA):
        image = Document(check.path.read_bytes()).decode_page(1).image
        outline = detect_documents(image, finder, lambda: reader)[0].outline
        detection = transcriber.detect_lines(image, outline)
        posteriors = transcriber.transcribe_check(image, detection).posteriors
        lines = [posteriors.get(field) for field in (Field.COURTESY_AMOUNT, Field.LEGAL_AMOUNT)]
        if check.truth.get("amount") and all(lines):
            amounts.append((check.country, check.truth["amount"], *lines))
    acceptance_flags = []
    for (country, first_amount, courtesy_line, _), (
        other_country,
        second_amount,
        _,
        legal_line,
    ) in permutations(amounts, 2):
        if country == other_country and 0 < Levenshtein.distance(first_amount, second_amount) <= 2:
            amount = dict(decode_amounts(courtesy_line, legal_line, COUNTRIES[country]))["amount"]
            is_confident = decision_model.predict_confidence(
                amount.evidence
            ) >= decision_model.get_threshold(0.01)
            acceptance_flags.append(is_confident and not amount.is_vetoed)
    assert (len(acceptance_flags) > 2000, sum(acceptance_flags)) == (True, 0)


def test_every_item_of_real_cash_letters_is_processed(command):
    letters = sorted(DATA.glob("x9/*"), key=lambda path: path.stat().st_size)[:-1]
    status, results, _ = command("process", *letters, "--as-of", "2022-07-20", "--json")
    assert (status, len(results)) == (0, 35)

    def get_flagged_file_names(code):
        flagged_results = (
            result for result in results if code in (reason["code"] for reason in result["reasons"])
        )
        return {Path(result["source"]["name"]).name for result in flagged_results}

    assert get_flagged_file_names("control_total_mismatch") == {
        letter_path.name for letter_path in letters if "moov-BNK" in letter_path.name
    }
    assert get_flagged_file_names("record_amount_mismatch") == {"moov-iclFile.x937"}


def test_most_valid_checks_are_accepted_without_review(tmp_path):
    labels = load_labels([DATA / "checks"])[::3]
    summary = next(measure_straight_through(labels, Processor(tmp_path)))
    assert float(summary.split("%")[0]) >= 60 and summary.endswith("number 0")


def test_signatures_of_different_real_people_are_distinguished(tmp_path):
    assert int(re.search(r"(\d+)/35", next(measure_handwriting(DATA, tmp_path)))[1]) >= 31


def test_an_erased_field_is_reported_missing_even_beside_other_text(tmp_path):
    fields = "payee", "date"
    report = "\n".join(measure_invalid_checks(DATA, tmp_path, fields, step=2))
    percentages = dict(re.findall(r"(.+): ([\d.]+)%", report))
    assert min(float(percentages[f"no {field}"]) for field in fields) >= 85
    assert float(percentages["complete"]) < 6
