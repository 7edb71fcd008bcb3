"""Reading and deciding single checks, through the Python API."""

import shutil

import pytest
from PIL import Image, ImageDraw

import tellerline
from tellerline.pipeline import workers
from tellerline.pipeline.stages import generate_aliases, read_check
from tests.specimens import (
    AS_OF,
    HANDWRITTEN,
    MISMATCH,
    NOTE,
    PHOTO,
    PRINTED,
    get_reason_codes,
    load_printed_check,
    read_printed_boxes,
    retype_fields,
)


def process_check(path, **options):
    (result,) = tellerline.process(path, **{"as_of": AS_OF, **options})
    return result


def erase_field(field):
    """Return the printed specimen with `field` erased."""
    image = load_printed_check()
    ImageDraw.Draw(image).rectangle(read_printed_boxes()[field], 255)
    return image


def test_every_field_of_a_printed_check_is_read():
    result = process_check(PRINTED)
    assert (result.kind, result.decision, result.reasons) == ("check", "accept", [])
    values = {name: reading.value for name, reading in result.check.get_readings().items()}
    assert values == {
        "amount": "2318.40",
        "courtesy_amount": "2318.40",
        "legal_amount": "2318.40",
        "date": "2026-12-31",
        "payee": "Northern Gas Company",
        "payer_name": "Pat Example",
        "payer_address": "12 Sample Street, Springfield, IL 62701",
        "bank_name": "Example National Bank",
        "memo": "Specimen",
        "number": "1044",
        "micr": "⑆123456780⑆ 5501234567⑈ 1044",
        "routing": "123456780",
        "account": "5501234567",
        "serial": "1044",
        "signed": True,
    }
    assert result.check.payee.aliases[:2] == ["Northern Gas", "Northern Gas Co"]


@pytest.mark.parametrize(("path", "amount"), [(HANDWRITTEN, "142.75"), (PHOTO, "60.00")])
def test_a_handwritten_check_is_accepted_with_its_amount(path, amount):
    result = process_check(path)
    assert (result.decision, result.check.amount.value) == ("accept", amount)


@pytest.mark.parametrize("substitution_rate", [0.01, 0.2])
def test_figures_and_words_that_disagree_are_never_accepted(substitution_rate):
    result = process_check(MISMATCH, substitution_rate=substitution_rate)
    assert (result.decision, result.check.amount.accepted) == ("review", False)
    assert result.reasons[0].message == "The figures say 950.00 and the words say 250.00."


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_rotated_check_has_the_same_amount_in_a_rotated_box(save_image, angle):
    upright_box = read_printed_boxes()["amount"]
    box_mask = Image.new("L", load_printed_check().size)
    ImageDraw.Draw(box_mask).rectangle(upright_box, 255)
    amount = process_check(save_image(load_printed_check().rotate(angle, expand=True))).check.amount
    assert amount.value == "2318.40"
    assert amount.box == pytest.approx(box_mask.rotate(angle, expand=True).getbbox(), abs=14)


@pytest.mark.parametrize(
    ("as_of", "expected"),
    [("2026-12-30", ["post_dated"]), ("2026-12-31", []), ("2027-08-01", ["stale_dated"])],
)
def test_the_check_date_is_compared_with_the_presentment_date(as_of, expected):
    assert get_reason_codes(process_check(PRINTED, as_of=as_of)) == expected


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ("300.00", "Not to exceed five hundred dollars"),
        ("10.00", "VOID"),
        ("10.00", "DOLLARS"),
        ("123.00", "One hundred twenty-two and 00/100"),
    ],
)
def test_an_amount_that_the_words_do_not_confirm_is_not_accepted(save_image, figures, words):
    assert not process_check(
        save_image(retype_fields(courtesy_amount=figures, legal_amount=words))
    ).check.amount.accepted


def test_a_rescan_under_another_name_is_a_duplicate_and_the_first_stays_accepted(save_image):
    first = process_check(PRINTED)
    second = process_check(save_image(load_printed_check().resize((1100, 504)), "rescan.jpg"))
    assert (second.decision, get_reason_codes(second)) == ("review", ["duplicate"])
    assert second.fraud.signals[0].first_item == first.id
    assert second.fraud.score > 0.8
    assert process_check(PRINTED).decision == "accept"


@pytest.mark.parametrize(
    "image",
    [
        Image.new("L", (900, 400), 255),
        Image.new("L", (1, 1)),
        Image.new("L", (5000, 2)),
        Image.radial_gradient("L"),
        Image.effect_mandelbrot((600, 400), (-2, -1, 1, 1), 60),
    ],
)
def test_an_image_of_neither_a_check_nor_a_note_is_rejected(save_image, image):
    result = process_check(save_image(image))
    assert (result.kind, result.decision, get_reason_codes(result), result.processed) == (
        "unknown",
        "reject",
        ["not_recognised"],
        True,
    )


def test_parallel_and_sequential_runs_return_the_same_results_in_the_same_order(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(workers, "MIN_ITEMS_PER_WORKER", 1)
    paths = [PRINTED, NOTE, shutil.copy(PRINTED, tmp_path / "copy.tif"), MISMATCH]
    sequential_results, parallel_results = (
        tellerline.process(
            *paths, as_of=AS_OF, home=tmp_path / str(worker_count), workers=worker_count
        )
        for worker_count in (1, 2)
    )
    assert parallel_results == sequential_results
    assert get_reason_codes(parallel_results[2]) == ["duplicate"]


@pytest.mark.parametrize(
    ("field", "code"),
    [
        ("signed", "signature_missing"),
        ("payee", "payee_missing"),
        ("date", "date_missing"),
        ("micr", "routing_missing"),
        ("legal_amount", "legal_amount_missing"),
        ("courtesy_amount", "courtesy_amount_missing"),
    ],
)
def test_a_blank_field_gives_its_own_review_reason(save_image, field, code):
    result = process_check(save_image(erase_field(field)))
    assert result.decision == "review"
    assert code in get_reason_codes(result)
    assert "duplicate" not in get_reason_codes(result)


def test_a_retyped_amount_whose_figures_and_words_agree_is_accepted(save_image):
    image = retype_fields(courtesy_amount="10.00", legal_amount="Ten and 00/100")
    result = process_check(save_image(image))
    assert (result.check.amount.accepted, result.check.amount.value) == (True, "10.00")


def test_a_date_with_no_year_is_not_accepted(save_image):
    result = process_check(save_image(retype_fields(date="12/27")))
    assert {"date_unsure", "date_missing"} & set(get_reason_codes(result))


@pytest.mark.parametrize(
    "texts", [{"courtesy_amount": "500.00", "legal_amount": "Five hundred VOID"}, {"payee": "VOID"}]
)
def test_void_in_a_field_marks_the_check_void(save_image, texts):
    assert "marked_void" in get_reason_codes(process_check(save_image(retype_fields(**texts))))


def test_a_duplicate_is_detected_when_its_printed_number_is_partly_erased(save_image):
    first, image = process_check(PRINTED), load_printed_check()
    left, top, right, bottom = first.check.number.box
    ImageDraw.Draw(image).rectangle((right - 0.3 * (right - left), top, right, bottom), 255)
    signals = process_check(save_image(image)).fraud.signals
    assert ("duplicate", first.id) in [(signal.code, signal.first_item) for signal in signals]


def test_a_rescan_is_a_duplicate_even_with_no_code_line(save_image):
    image = erase_field("micr")
    assert "duplicate" not in get_reason_codes(process_check(save_image(image, "a.png")))
    assert "duplicate" in get_reason_codes(process_check(save_image(image, "b.jpg")))


def test_a_listed_payee_is_resolved_to_its_listed_name():
    result = process_check(PRINTED, payees=["Northern Gas Co.", "Southern Gas Co."])
    assert (result.decision, result.check.payee.listed) == ("accept", "Northern Gas Co.")


def test_a_payee_that_differs_from_a_listed_name_by_one_letter_is_not_matched():
    result = process_check(PRINTED, payees=["Northern Gap Company", "Southern Gas Company"])
    assert (result.check.payee.value, result.check.payee.listed) == ("Northern Gas Company", None)
    assert get_reason_codes(result) == ["payee_not_listed"]


def test_processing_the_same_file_again_is_a_repeat_and_not_a_duplicate(monkeypatch):
    first = process_check(PRINTED)
    monkeypatch.chdir(PRINTED.parent)
    repeat = process_check(PRINTED.name)
    assert (first.repeat, repeat.repeat, repeat.id, repeat.decision) == (
        False,
        True,
        first.id,
        "accept",
    )


def test_a_printed_number_that_differs_from_the_code_line_is_flagged(save_image):
    image, other_check = load_printed_check(), Image.open(HANDWRITTEN).convert("L")
    number_box = (1000, 25, 1160, 90)
    image.paste(other_check.crop(number_box).point(lambda level: 255 * (level > 150)), number_box)
    assert get_reason_codes(process_check(save_image(image))) == ["serial_mismatch"]


def test_two_checks_in_one_photograph_are_two_results(save_image):
    photograph = Image.new("L", (1500, 1500), 60)
    photograph.paste(load_printed_check(), (150, 120))
    photograph.paste(Image.open(HANDWRITTEN), (130, 830))
    results = tellerline.process(save_image(photograph), as_of=AS_OF)
    amounts = [result.check.amount.value for result in results]
    assert amounts == ["2318.40", "142.75"]


def test_a_failing_stage_logs_its_traceback_but_not_its_message(monkeypatch, caplog):
    def raise_error_with_account_number(item, context):
        raise KeyError(item.result.check.account.value)

    monkeypatch.setattr(generate_aliases, "generate_aliases", raise_error_with_account_number)
    result = process_check(PRINTED)
    assert (result.decision, result.processed) == ("review", False)
    assert result.reasons[0].message == "The step generate_aliases failed: KeyError."
    assert "in raise_error_with_account_number" in caplog.text
    assert result.check.account.value not in caplog.text


def test_a_failed_repeat_does_not_overwrite_the_stored_result(monkeypatch, home):
    first = process_check(PRINTED)
    monkeypatch.setattr(read_check, "read_check", lambda item, context: 1 / 0)
    assert not process_check(PRINTED).processed
    stored_json = (home / f"results/{first.id}.json").read_text()
    assert tellerline.Result.model_validate_json(stored_json) == first
