"""Drawing of a result's fields and decision on its picture."""

from PIL import Image, ImageDraw, ImageFont

from tellerline.domain.result import Box, Reading, Result, Signed
from tellerline.images.documents import Picture

_ACCEPTED_COLOUR, _UNACCEPTED_COLOUR = "#0a7d38", "#c2410c"
_MIN_SIDE_PIXELS = 1000


def draw_annotations(picture: Picture, result: Result) -> Image.Image:
    """Return `picture` with a labelled box for each field: green if accepted, or else orange."""
    zoom = max(1, _MIN_SIDE_PIXELS / max(picture.image.size))
    size = round(picture.image.width * zoom), round(picture.image.height * zoom)
    font = ImageFont.load_default(max(size) / 75)
    footer_height = round(max(size) / 40)
    canvas = Image.new("RGB", (size[0], size[1] + footer_height), "white")
    canvas.paste(picture.image.resize(size))
    draw = ImageDraw.Draw(canvas)
    groups: dict[Box, dict[str, Reading | Signed]] = {}
    for name, reading in (result.check.get_readings() if result.check else {}).items():
        if reading.box and name not in ("micr", "courtesy_amount"):
            groups.setdefault(reading.box, {})[name] = reading
    for box, readings in groups.items():
        colour = (
            _ACCEPTED_COLOUR
            if all(reading.accepted for reading in readings.values())
            else _UNACCEPTED_COLOUR
        )
        left, top, right, bottom = (edge * zoom / picture.scale for edge in box)
        label = "   ".join(f"{name}: {reading.value}" for name, reading in readings.items())
        draw.rectangle((left, top, right, bottom), outline=colour, width=2)
        label_position = (
            max(0, min(left, size[0] - draw.textlength(label, font))),
            max(top, footer_height / 2),
        )
        draw.rectangle(draw.textbbox(label_position, label, font, "ld"), fill=colour)
        draw.text(label_position, label, "white", font, "ld")
    note = (
        f" {result.note.value} {result.note.currency}"
        if result.note and result.note.accepted
        else ""
    )
    summary = f"{result.kind}{note}: {result.decision}   " + ", ".join(
        reason.code for reason in result.reasons
    )
    draw.text(
        (footer_height / 3, size[1] + footer_height / 2),
        summary,
        _ACCEPTED_COLOUR if result.decision == "accept" else _UNACCEPTED_COLOUR,
        font,
        "lm",
    )
    return canvas
