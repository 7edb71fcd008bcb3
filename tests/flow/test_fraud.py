"""Quality, validity, references, duplicates and the policy, through the API and the command."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import tellerline
from tellerline.domain.result import Reading
from tests.specimens import (
    AS_OF,
    HANDWRITTEN,
    MISMATCH,
    NOTE,
    PRINTED,
    draw_back,
    encode_image,
    get_reason_codes,
    load_printed_check,
    retype_fields,
)

ACCOUNT_OPTIONS = "--routing", "123456780", "--account", "5501234567"


def process_check(path, **options):
    (result,) = tellerline.process(path, **{"as_of": AS_OF, **options})
    return result


def draw_shape(image, shape, points, fill=0):
    image = image.copy()
    getattr(ImageDraw.Draw(image), shape)(points, fill)
    return image


def add_speckle(image):
    is_speck = np.random.default_rng(0).random(image.size[::-1]) < 0.04
    return Image.fromarray(np.where(is_speck, 0, image).astype(np.uint8))


def simulate_photograph(image):
    background = Image.new("L", (1500, 900), 70)
    background.paste(image.point(lambda level: 40 + level * 0.7), (160, 170))
    return background.rotate(3, Image.Resampling.BICUBIC, fillcolor=70).resize((1200, 720))


def erase_code_line(image):
    return draw_shape(image, "rectangle", (40, 470, 1000, 525), image.getpixel((1100, 500)))


DEFECTS = {
    "image_too_dark": lambda image: image.point(lambda level: level // 5),
    "image_too_light": lambda image: image.point(lambda level: 255 - (255 - level) // 7),
    "image_out_of_focus": lambda image: image.filter(ImageFilter.GaussianBlur(3.5)),
    "image_skewed": lambda image: image.rotate(9, Image.Resampling.BILINEAR, True, fillcolor=0),
    "image_cut_off": lambda image: image.crop((0, 0, 880, image.height)),
    "corner_folded": lambda image: draw_shape(
        image, "polygon", [(1200, 550), (1080, 550), (1200, 430)]
    ),
    "image_streaked": lambda image: draw_shape(image, "rectangle", (0, 385, 1200, 390)),
    "image_speckled": add_speckle,
    "resolution_too_low": lambda image: image.resize((500, 229)),
}


@pytest.mark.parametrize("code", DEFECTS)
def test_an_image_defect_gives_its_own_review_reason(save_image, code):
    result = process_check(save_image(DEFECTS[code](Image.open(HANDWRITTEN).convert("L"))))
    assert result.decision == "review"
    assert code in get_reason_codes(result)


def test_a_check_too_blurred_to_read_goes_to_review_each_time(save_image):
    for radius in (3.6, 4.5):
        blurred = Image.open(HANDWRITTEN).convert("L").filter(ImageFilter.GaussianBlur(radius))
        result = process_check(save_image(blurred, f"{radius}.png"))
        assert (result.kind, result.decision) == ("check", "review")
        assert "image_out_of_focus" in get_reason_codes(result)


def test_a_folded_corner_has_a_box_and_a_good_image_has_quality_measures(save_image):
    folded = process_check(
        save_image(DEFECTS["corner_folded"](Image.open(HANDWRITTEN).convert("L")))
    )
    (box,) = (reason.box for reason in folded.reasons if reason.code == "corner_folded")
    assert box == pytest.approx((1080, 430, 1200, 550), abs=40)
    quality = process_check(PRINTED).quality
    assert (quality.inches, quality.streaks, set(quality.legible.values())) == (6.0, 0, {True})


def test_the_size_is_tested_only_if_a_scan_states_its_resolution(tmp_path):
    load_printed_check().save(tmp_path / "a.tif", dpi=(400, 400))
    load_printed_check().save(tmp_path / "a.png", dpi=(400, 400))
    assert "size_unusual" in get_reason_codes(process_check(tmp_path / "a.tif"))
    assert process_check(tmp_path / "a.png").quality.inches is None


@pytest.mark.parametrize(("endorsed", "expected"), [(True, []), (False, ["endorsement_missing"])])
def test_a_back_is_paired_with_its_front_and_must_be_endorsed(tmp_path, endorsed, expected):
    path = tmp_path / "both.tif"
    path.write_bytes(
        encode_image(
            load_printed_check(), "TIFF", save_all=True, append_images=[draw_back(endorsed)]
        )
    )
    result = process_check(path)
    assert (result.source.item, result.source.back, get_reason_codes(result)) == (1, 2, expected)


def test_an_empty_field_makes_the_check_invalid(save_image):
    assert process_check(PRINTED).fraud.invalid < 0.05
    assert process_check(save_image(retype_fields(payee=""))).fraud.invalid > 0.5


def test_references_are_enrolled_listed_and_removed(command, home):
    assert process_check(PRINTED).fraud.references == 0
    assert command("accounts", "list", "--json")[1] == []
    status, (first, second), _ = command("accounts", "enroll", PRINTED, HANDWRITTEN, "--json")
    assert (status, first["account"], second["serial"]) == (0, "5501234567", "1041")
    command("accounts", "enroll", PRINTED)
    assert len(command("accounts", "list", "--json")[1]) == 2
    for path in (PRINTED, HANDWRITTEN):
        result = process_check(path)
        assert (result.decision, result.fraud.references) == ("accept", 2)
    assert command("accounts", "remove", first["id"])[0] == 0
    assert [
        reference["id"] for reference in command("accounts", "list", *ACCOUNT_OPTIONS, "--json")[1]
    ] == [second["id"]]
    assert command("accounts", "remove", *ACCOUNT_OPTIONS)[0] == 0
    assert [path for path in (home / "accounts").rglob("*") if path.is_file()] == []
    assert process_check(PRINTED).fraud.groups.stock is None
    assert [command("accounts", "remove", *rest)[0] for rest in ([], ["x"], ACCOUNT_OPTIONS)] == [
        2,
        2,
        2,
    ]


def test_an_invalid_reference_is_refused_and_the_others_are_enrolled(command, save_image):
    unread = save_image(erase_code_line(load_printed_check()), "unread.png")
    status, enrolled, errors = command("accounts", "enroll", NOTE, unread, PRINTED, "--json")
    assert (status, len(enrolled)) == (1, 1)
    assert "does not show a check" in errors and "--routing and --account" in errors
    assert command("accounts", "enroll", unread, *ACCOUNT_OPTIONS)[0] == 0
    other = command("accounts", "enroll", PRINTED, *ACCOUNT_OPTIONS[:3], "42")
    assert (other[0], "another account" in other[2]) == (1, True)


def test_a_check_whose_form_and_handwriting_differ_from_the_reference_is_flagged(write_policy):
    tellerline.enroll(HANDWRITTEN)
    # The handwriting is similar and there is one reference, so the default rate flags nothing.
    policy = write_policy("suspect_rate = 0.05")
    genuine, other = (process_check(path, policy=policy).fraud for path in (HANDWRITTEN, MISMATCH))
    assert other.score > 0.05 and genuine.score < 0.01 and not genuine.signals
    assert other.groups.stock > genuine.groups.stock and other.groups.hand > genuine.groups.hand
    assert other.signals and all(signal.message.endswith(".") for signal in other.signals)
    assert any(signal.box for signal in other.signals)


def test_added_print_raises_the_stock_score(save_image):
    tellerline.enroll(PRINTED)
    counterfeit = load_printed_check()
    counterfeit.paste(load_printed_check().crop((60, 40, 420, 135)).resize((300, 80)), (85, 48))
    counterfeit.paste(load_printed_check().crop((60, 345, 420, 385)), (400, 350))
    genuine_score, counterfeit_score = (
        process_check(save_image(simulate_photograph(image), name)).fraud.groups.stock
        for name, image in (("genuine.png", load_printed_check()), ("copy.png", counterfeit))
    )
    assert counterfeit_score > 1.05 * genuine_score


def test_a_bleached_band_under_the_payee_raises_the_stock_score(save_image):
    tinted = load_printed_check().point(lambda level: level * 0.8)
    tellerline.enroll(save_image(tinted, "reference.png"))
    same = process_check(save_image(tinted, "same.png"))
    left, top, right, bottom = same.check.payee.box
    tinted.paste(
        load_printed_check().crop((left - 60, top - 4, right + 90, bottom + 4)),
        (left - 60, top - 4),
    )
    assert process_check(save_image(tinted)).fraud.groups.stock > 2 * same.fraud.groups.stock


def test_references_remain_usable_after_the_style_network_changes(home):
    (reference,) = tellerline.enroll(HANDWRITTEN)
    before, path = process_check(MISMATCH).fraud.groups, home / f"{reference.key}.npz"
    measures = json.loads(np.load(path)["measures"].item()) | {"network": "an earlier one"}
    np.savez(path, **{**np.load(path), "measures": np.array(json.dumps(measures).encode())})
    assert process_check(MISMATCH).fraud.groups.hand == pytest.approx(before.hand, abs=0.15)


def test_a_missing_reference_file_fails_the_item(home):
    (reference,) = tellerline.enroll(PRINTED)
    (home / f"{reference.key}.npz").unlink()
    assert get_reason_codes(process_check(PRINTED)) == ["step_failed"]


@pytest.mark.parametrize("change", [lambda image: image, erase_code_line])
def test_a_photograph_of_a_scanned_check_is_a_duplicate_of_the_first_item(save_image, change):
    first = process_check(HANDWRITTEN)
    for name in ("second.png", "third.png"):
        recapture = process_check(
            save_image(simulate_photograph(change(Image.open(HANDWRITTEN).convert("L"))), name)
        )
        assert [(signal.code, signal.first_item) for signal in recapture.fraud.signals] == [
            ("duplicate", first.id)
        ]
    assert process_check(HANDWRITTEN).decision == "accept"


def test_another_check_with_the_same_serial_is_flagged_as_serial_reused(save_image):
    first = process_check(PRINTED)
    signals = process_check(save_image(retype_fields(payee="Southern Coal Yard"))).fraud.signals
    assert [(signal.code, signal.first_item) for signal in signals] == [
        ("payee_other_hand", None),
        ("serial_reused", first.id),
    ]


def test_a_payee_in_another_font_is_flagged_with_no_references(save_image):
    result = process_check(save_image(retype_fields(payee="Southern Coal Yard")))
    assert (result.decision, get_reason_codes(result)) == ("review", ["payee_other_hand"])
    assert result.fraud.signals[0].box == pytest.approx(result.check.payee.box, abs=12)


def test_asterisks_after_typed_words_are_not_flagged_as_another_writer(save_image):
    texts = {"date": "12/28/2026", "payee": "Southern Coal Yard", "courtesy_amount": "10.00"}
    image = retype_fields(**texts, legal_amount="Ten and 00/100" + "*" * 55)
    assert process_check(save_image(image)).fraud.signals == []


def test_a_handwritten_payee_on_a_typed_check_is_not_flagged(save_image):
    """A money order has a typed amount and a handwritten payee."""
    (handwritten,), image = tellerline.recognize(HANDWRITTEN, as_of=AS_OF), retype_fields(payee="")
    payee = Image.open(HANDWRITTEN).convert("L").crop(handwritten.check.payee.box)
    ink_mask = payee.point(lambda level: 255 * (level < 140))
    image.paste(payee, (200, 246 - payee.height), ink_mask)
    result = process_check(save_image(image))
    assert result.check.payee.value[:5] == handwritten.check.payee.value[:5]
    assert result.fraud.signals == []


def test_the_fraud_scores_do_not_depend_on_the_confidences_of_the_reader(monkeypatch, tmp_path):
    before = process_check(HANDWRITTEN)
    monkeypatch.setattr(
        "tellerline.checks.reader.Reading",
        lambda **fields: Reading(**fields | {"confidence": 0.01}),
    )
    after = process_check(HANDWRITTEN, home=tmp_path / "other")
    assert after.check.legal_amount.confidence == 0.01
    assert after.fraud == before.fraud


def alter_amount(change):
    """Return the handwritten specimen with `change` applied to its figures and its words."""
    (result,) = tellerline.recognize(HANDWRITTEN, as_of=AS_OF)
    pixels = np.array(Image.open(HANDWRITTEN).convert("RGB"), float) * [0.9, 0.9, 0.9]
    for reading in (result.check.courtesy_amount, result.check.legal_amount):
        left, top, right, bottom = reading.box
        region = pixels[top - 3 : bottom + 3, left - 5 : right + 5]
        region[:] = change(region, np.quantile(region, 0.6, axis=(0, 1)))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def recolour_ink(region, paper):
    return paper * (1 - (1 - region / paper).mean(axis=2, keepdims=True) * [0.7, 0.65, 0.15])


def test_an_amount_in_another_ink_is_flagged_with_no_references(save_image):
    result = process_check(save_image(alter_amount(recolour_ink)))
    assert (result.decision, result.fraud.signals[0].code) == ("review", "amount_other_ink")
    assert result.fraud.signals[0].box[0] == pytest.approx(result.check.legal_amount.box[0], abs=15)


def test_different_checks_on_the_same_form_without_code_lines_are_not_duplicates(save_image):
    for number, texts in enumerate([{}, {"payee": "Southern Coal Yard"}, {"date": "12/30/2026"}]):
        result = process_check(save_image(erase_code_line(retype_fields(**texts)), f"{number}.png"))
        assert [signal.code for signal in result.fraud.signals] == ["payee_other_hand"] * (
            "payee" in texts
        )


@pytest.fixture
def write_policy(tmp_path):
    def write(text):
        (tmp_path / "policy.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return tmp_path / "policy.toml"

    return write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("amount_limit = 2318.40", []),
        ("amount_limit = 2318.39", ["amount_over_limit"]),
        ("amount_limit = 100\n[countries.us]\namount_limit = 5000", []),
        ("[countries.IN]\namount_limit = 1", []),
        ("unreferenced_amount_limit = 1000", ["amount_over_limit"]),
        ("stale_days = 3", ["stale_dated"]),
        ("[quality]\nleast_pixels = 1500", ["resolution_too_low"]),
    ],
)
def test_the_policy_sets_limits(write_policy, text, expected):
    assert get_reason_codes(process_check(PRINTED, policy=write_policy(text))) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("amount_limt = 5", "amount_limt: there is no such setting"),
        ("suspect_rate = 1", "suspect_rate: Input should be less than"),
        ("stale_days = true", "stale_days"),
        ("amount_limit = nan", "amount_limit"),
        ("amount_limit: 5", "not valid TOML"),
        ('time_zone = "Mars/Olympus"', "time_zone"),
        ("[countries.XX]", "Unknown country"),
        ("", "is empty"),
    ],
)
def test_an_invalid_policy_is_refused_with_its_cause(command, write_policy, text, cause):
    status, _, errors = command("policy", "set", write_policy(text))
    assert (status, cause in errors) == (2, True)


def test_a_stored_policy_applies_until_it_is_cleared(command, write_policy):
    _, (stored,), _ = command("policy", "set", write_policy("amount_limit = 50"), "--json")
    result = process_check(HANDWRITTEN)
    assert (get_reason_codes(result), result.lists) == (
        ["amount_over_limit"],
        {"policy": stored["version"]},
    )
    assert "suspect_rate" in command("policy", "clear")[1]
    assert process_check(HANDWRITTEN).decision == "accept"


def test_a_rescan_with_one_altered_account_digit_is_a_duplicate(save_image):
    first, image = process_check(PRINTED), load_printed_check()
    left, top, right, bottom = first.check.micr.box
    edges = [round(left + fraction * (right - left)) for fraction in (0.5, 0.535, 0.57)]
    image.paste(image.crop((edges[0], top, edges[1], bottom)), (edges[1], top))
    altered = process_check(save_image(image))
    assert altered.check.account.value != first.check.account.value
    assert "duplicate" in get_reason_codes(altered)


def test_a_blurred_check_is_not_paired_as_the_back_of_the_previous_page(tmp_path):
    blurred = Image.open(HANDWRITTEN).convert("L").filter(ImageFilter.GaussianBlur(5))
    path = tmp_path / "two.tif"
    path.write_bytes(
        encode_image(load_printed_check(), "TIFF", save_all=True, append_images=[blurred])
    )
    first, second = tellerline.process(path, as_of=AS_OF)
    assert (first.source.back, second.source.item, second.decision == "accept") == (None, 2, False)
