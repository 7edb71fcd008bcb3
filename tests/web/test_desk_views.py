"""What the desk shows: uploads, lists, comparisons, records, totals and its layout."""

from PIL import ImageDraw

import tellerline
from tellerline_training.synthetic.letters import CashLetterItem
from tests.specimens import (
    HANDWRITTEN,
    MISMATCH,
    NOTE,
    PRINTED,
    draw_back,
    encode_group_4,
    load_printed_check,
)
from tests.trays import draw_check, draw_ticket, write_scans
from tests.web.desk_window import process_file, process_letter


def drop_files(window, *paths):
    """Drag `paths` across the page with the browser's own drag input, and release them."""
    devtools = window.page.context.new_cdp_session(window.page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step, event_type in enumerate(["dragEnter", "dragOver", "dragOver", "drop"]):
        position = {"x": 300 + 150 * step, "y": 100 + 100 * step}
        devtools.send("Input.dispatchDragEvent", {"type": event_type, "data": data, **position})


def test_every_dropped_file_is_processed_and_listed_under_its_name(open_window, context, home):
    window = open_window()
    resume_request = window.delay_next_request("**/uploads?*")
    drop_files(window, NOTE)
    drop_files(window, MISMATCH, PRINTED)
    window.expect("#uploads .pending").to_have_count(3)
    resume_request()
    window.expect("#uploads [data-id]").to_contain_text(["5 USD note", "Harbor", "Northern Gas"])
    window.click("#uploads [data-id] >> nth=0")
    window.expect("#name").to_have_text("5 USD note")
    window.expect("#front").to_be_visible()
    assert len(window.page.context.pages) == 1
    names = {record.result.source.name for record in context.stores.items.scan()}
    assert names == {NOTE.name, MISMATCH.name, PRINTED.name}
    assert list((home / "uploads").iterdir()) == []


def test_a_dropped_ticket_and_its_check_are_one_deposit(open_window, tmp_path, export_payments):
    tray = write_scans(tmp_path / "tray", draw_ticket([5200]), draw_check(2500, 1101), start=9)
    window = open_window()
    drop_files(window, tray / "10.tif", tray / "9.tif")
    window.expect("#uploads li").to_contain_text(["deposit ticket", "$25.00"], ignore_case=True)
    window.expect("#deposit .balance").to_contain_text("Difference$27.00")
    assert export_payments() == []


def test_a_file_from_the_file_picker_opens_and_is_counted_in_the_daily_totals(open_window):
    window = open_window()
    window.page.set_input_files("#file", MISMATCH)
    window.expect("#field-name").to_have_text("amount")
    window.key_field("950")
    window.page.click("#show-totals")
    window.expect("#day-totals tr:has-text('Waiting') td").to_have_text(["1", "950.00 USD"])
    window.expect("#waiting tr:has-text('Keying') td").to_have_text("1")


def test_the_queue_loads_over_100_rows_and_a_refresh_keeps_the_scroll_position(
    open_window, tmp_path
):
    process_letter(
        tmp_path,
        *(CashLetterItem(number, on_us=f"5501234567/{number}") for number in range(1, 111)),
    )
    window = open_window()
    for row_count in (50, 100, 110):
        window.expect("#list li").to_have_count(row_count)
        window.page.locator("#list").evaluate("(list) => list.scrollBy(0, 1e6)")
    scroll_top = window.page.locator("#list").evaluate("(list) => list.scrollTop")
    window.page.locator("#list li").first.evaluate("(row) => row.classList.add('stale')")
    window.page.evaluate("import('/static/list.js').then((list) => list.refreshLists())")
    window.expect("#list .stale").to_have_count(0)
    window.expect("#list").to_have_js_property("scrollTop", scroll_top)


def test_a_return_and_an_item_with_no_image_show_their_records(open_window, tmp_path):
    _, return_id = process_letter(tmp_path, CashLetterItem(123456), CashLetterItem(700, type="31"))
    window = open_window()
    window.expect("#no-image td").to_contain_text(["$1,234.56", "123456780", "5501234567"])
    window.expect("#value").to_have_value("1,234.56")
    window.search("")
    window.click(f"#list [data-id='{return_id}']")
    window.expect("#banners").to_contain_text("A return, not a check to pay. Return reason: A.")
    window.expect("#actions button:visible").to_have_count(0)


def test_an_unbalanced_deposit_shows_all_its_items_and_is_balanced_by_keying(
    open_window, tmp_path, export_payments
):
    checks = CashLetterItem(231840, PRINTED.read_bytes()), CashLetterItem(500, on_us="55012/7")
    ticket_id, *_ = process_letter(tmp_path, CashLetterItem(233240, type="61"), *checks)
    window = open_window(ticket_id)
    window.expect("#deposit .balance strong").to_have_text(["$2,332.40", "$2,323.40", "$9.00"])
    window.expect("#deposit li").to_contain_text(["Deposit ticket", "Northern Gas", "$5.00"])
    window.expect("#deposit canvas >> nth=1").to_have_js_property("width", 1200)
    assert export_payments() == []
    window.key_field("2,323.40", "amount")
    window.expect("#deposit .balance strong").to_have_text(["$2,323.40", "$2,323.40", "$0.00"])
    window.wait_for_debounce()
    window.press("Enter")
    window.expect("#message").to_contain_text("waits for its deposit")
    for text in ("5", "123456780", "55012"):
        window.key_field(text)
    window.wait_for_debounce()
    window.press("Alt+a")
    window.expect("#empty").to_be_visible()
    assert [row["amount"] for row in export_payments() if row["amount"]] == ["2318.40", "5.00"]


def test_only_an_accepted_check_can_be_enrolled_and_rejection_removes_the_reference(
    open_window, context
):
    process_file(HANDWRITTEN, as_of="2030-01-01")
    window = open_window()
    window.expect("#enroll").to_be_hidden()
    window.press("Alt+a")
    window.search("maple str")
    window.click("#list li:has-text('accepted')")
    window.expect("#reasons").to_contain_text("Overridden")
    window.page.click("#enroll")
    window.expect("#question").to_contain_text("It was held")
    window.page.click("#confirm")
    window.expect("#pane-tabs").to_have_text("Reference 1")
    window.click("#reopen")
    window.wait_for_debounce()
    window.press("Alt+r")
    assert list(context.stores.references.list_all()) == []


def test_a_waiting_check_is_scored_against_new_references_and_can_be_zoomed(
    open_window, context, tmp_path
):
    front = load_printed_check()
    ImageDraw.Draw(front).ellipse((480, 20, 700, 130), 0)
    letter_item = CashLetterItem(1, encode_group_4(front), encode_group_4(draw_back(endorsed=True)))
    (item_id,) = process_letter(tmp_path, letter_item)
    tellerline.enroll(PRINTED)
    window = open_window()
    assert context.stores.items.get(item_id).result.fraud.references == 1
    window.expect("#pane-tabs button").to_have_text(["Reference 1", "Back"])
    window.click("[data-field=signed]")
    window.expect("#enlarged figcaption").to_have_text(["This signature", "Reference"])
    # The reference is black and white, so any colour is a flagged region's outline.
    assert window.page.locator("#other").evaluate(
        """(canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
            .data.some((level, index, data) => index % 4 === 0 && level - data[index + 2] > 150)"""
    )
    assert window.page.locator("#enlarged canvas").last.bounding_box()["width"] > 300
    window.press("Alt+b")
    window.expect("#pane-tabs [aria-current=true]").to_have_text("Back")
    window.page.click("#other")
    window.page.fill("#zoom-level", "200")
    assert window.page.locator("#zoom canvas").last.bounding_box()["width"] > 2000


def test_the_enlarged_field_and_its_input_fit_a_small_window(open_window):
    process_file(MISMATCH)
    window = open_window()
    for width, height in ((1366, 657), (683, 328)):  # The second is the first at 200% zoom.
        window.page.set_viewport_size({"width": width, "height": height})
        enlarged_box, input_box, footer_box = (
            window.page.locator(selector).bounding_box()
            for selector in ("#enlarged", "#value", "footer")
        )
        assert (
            0
            < enlarged_box["y"]
            < input_box["y"]
            < input_box["y"] + input_box["height"]
            <= footer_box["y"]
            < height
        )
        assert window.page.evaluate("document.documentElement.scrollWidth") <= width
