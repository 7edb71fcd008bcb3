"""The policy's limits on image quality, modelled on the image quality tests of check exchange."""

from collections.abc import Iterator

from tellerline.checks.lines import Field
from tellerline.domain.policy import QualityLimits
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Reason
from tellerline.fraud.quality import QualityReport

_ILLEGIBLE_FIELDS = {
    Field.PAYEE: (ReasonCode.PAYEE_ILLEGIBLE, "payee"),
    Field.LEGAL_AMOUNT: (ReasonCode.LEGAL_AMOUNT_ILLEGIBLE, "amount in words"),
    Field.COURTESY_AMOUNT: (ReasonCode.COURTESY_AMOUNT_ILLEGIBLE, "amount in figures"),
    Field.DATE: (ReasonCode.DATE_ILLEGIBLE, "date"),
    Field.MICR: (ReasonCode.MICR_ILLEGIBLE, "code line"),
}


def find_quality_faults(report: QualityReport, limits: QualityLimits) -> Iterator[Reason]:
    """Yield a reason for each measurement in `report` that is outside `limits`."""
    quality = report.quality
    if quality.brightness < limits.least_brightness or quality.black > limits.most_black:
        yield Reason(code=ReasonCode.IMAGE_TOO_DARK, message="The image is too dark.")
    if quality.contrast < limits.least_contrast:
        yield Reason(code=ReasonCode.IMAGE_TOO_LIGHT, message="The image is too light.")
    if quality.blur > limits.most_blur:
        yield Reason(code=ReasonCode.IMAGE_OUT_OF_FOCUS, message="The image is out of focus.")
    if quality.skew > limits.most_skew:
        message = f"The check was scanned {quality.skew:.0f} degrees askew."
        yield Reason(code=ReasonCode.IMAGE_SKEWED, message=message)
    if quality.cut_off > limits.most_cut_off:
        message = "Part of the check seems to be cut off."
        yield Reason(code=ReasonCode.IMAGE_CUT_OFF, message=message)
    if quality.folded > limits.most_folded:
        message = "A corner is folded or torn."
        yield Reason(code=ReasonCode.CORNER_FOLDED, message=message, box=report.fold_box)
    if quality.streaks > limits.most_streaks:
        message = "The image is streaked."
        yield Reason(code=ReasonCode.IMAGE_STREAKED, message=message, box=report.streak_box)
    if quality.speckle > limits.most_speckle:
        yield Reason(code=ReasonCode.IMAGE_SPECKLED, message="The image is speckled.")
    if quality.pixels < limits.least_pixels:
        message = f"The check is only {quality.pixels} pixels long."
        yield Reason(code=ReasonCode.RESOLUTION_TOO_LOW, message=message)
    if quality.inches and not limits.least_inches <= quality.inches <= limits.most_inches:
        message = f"At the stated resolution the check is {quality.inches} inches long."
        yield Reason(code=ReasonCode.SIZE_UNUSUAL, message=message)
    for field, (cause, box) in report.illegible_fields.items():
        code, label = _ILLEGIBLE_FIELDS[field]
        yield Reason(code=code, message=f"The {label} is {cause}.", box=box)
