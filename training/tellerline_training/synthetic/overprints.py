"""Draw over a finished check: stamps, strike-outs, annotations and objects that hide text."""

import cv2
import numpy as np

from tellerline.checks.lines import Field, Line
from tellerline_training.synthetic import random_text, stock_text
from tellerline_training.synthetic.check_content import CheckContent
from tellerline_training.synthetic.font_renderer import FontRenderer
from tellerline_training.synthetic.labelled_page import LabelledPage, Stamp
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import TextMask


def _render_stamp(content: CheckContent, text: str, size: float) -> tuple[TextMask, int]:
    """Return the rendered stamp, and the margin in pixels between its text and its frame."""
    rng = content.rng
    if rng.bernoulli(0.2) and len(text) < 11:
        renderer = (
            content.handwriting_renderer.sample_variation()
            if rng.bernoulli(0.6)
            else content.handwriting_renderer
        )
        return renderer.write(text, size), 0
    font_renderer = content.sample_font_renderer()
    if rng.bernoulli(0.07):
        font_renderer = FontRenderer(rng, rng.choice(content.assets.handwriting_fonts))
    coverage = font_renderer.write(text, size).coverage
    if size > 22 and rng.bernoulli(0.2):
        kernel = np.ones((rng.randint(3, 5),) * 2, np.uint8)
        coverage = np.asarray(cv2.morphologyEx(np.pad(coverage, 2), cv2.MORPH_GRADIENT, kernel))
    margin = round(size * rng.uniform(0.2, 0.5)) * rng.bernoulli(0.25)
    if margin:
        coverage = np.pad(coverage, margin)
        cv2.rectangle(coverage, (0, 0), coverage.shape[::-1], 255, max(2, margin // 2))
    if rng.bernoulli(0.3):
        pressure = rng.smooth_noise(len(coverage), len(coverage.T), rng.log_uniform(2, 30))
        coverage = (coverage * np.clip(0.85 + 0.35 * pressure, 0, 1)).astype(np.uint8)
    return TextMask(coverage, len(coverage)), margin


def add_stamp(content: CheckContent, page: LabelledPage, is_voiding: bool) -> None:
    """Stamp a random text on `page`. With `is_voiding`, it is one that voids the check."""
    rng = content.rng
    text = rng.choice(stock_text.VOIDING_TEXTS if is_voiding else stock_text.NON_VOIDING_TEXTS)
    if not is_voiding and rng.bernoulli(0.6):
        text = random_text.sample_phrase(rng, content.assets)[: rng.randint(3, 18)].strip()
    text = text.upper() if rng.bernoulli(0.85) else text
    angle = rng.categorical(
        {0.0: 3, rng.uniform(-20, 35): 5, rng.uniform(-60, 60): 2, rng.choice([90.0, -90.0]): 0.3}
    )
    size = min(page.height * rng.log_uniform(0.045, 0.42), 1.2 * page.width / len(text))
    mask, margin = _render_stamp(content, text, size)
    direction = np.array([np.cos(np.radians(angle)), -np.sin(np.radians(angle))])
    page_size = np.array([page.width, page.height])
    extent = np.abs(direction) * mask.width + np.abs(direction[::-1]) * mask.height
    scale = min(1.0, *(page_size * [0.92, 1.05] / extent))
    mask, extent = mask.resize(scale, scale), extent * scale
    center = page_size / 2 + (page_size - extent) * [
        rng.uniform(-0.47, 0.47),
        rng.uniform(-0.4, 0.35),
    ]
    matrix = cv2.getRotationMatrix2D((mask.width / 2, mask.height / 2), angle, 1)
    matrix[:, 2] += center - (mask.width / 2, mask.height / 2)
    darkness = rng.uniform(0.3, 1) if rng.bernoulli(0.7) else rng.uniform(0.13, 0.35)
    coverage = cv2.warpAffine(mask.coverage, matrix, (page.width, page.height))
    page.reflectance *= 1 - coverage * np.float32(darkness / 255)
    half_length_vector = direction * (mask.width / 2 - margin * scale)
    height = mask.height - 2 * margin * scale
    page.stamps.append(
        Stamp(center - half_length_vector, center + half_length_vector, height, text)
    )


def strike_out(content: CheckContent, page: LabelledPage, line: Line) -> None:
    """Cross out `line` with straight or wavy strokes, or a scribble."""
    rng = content.rng
    length = line.right - line.left
    coverage = np.zeros(page.reflectance.shape, np.uint8)
    is_scribble = rng.bernoulli(0.25)
    for _ in range(rng.categorical({1: 5, 2: 3, 3: 1})):
        point_count = max(4, round(length / line.height * 2)) if is_scribble else 6
        overshoot = [line.height * rng.uniform(-0.2, 1.0) for _ in range(2)]
        x = np.linspace(line.left - overshoot[0], line.right + overshoot[1], point_count)
        y = np.linspace(rng.gauss(0.03, 0.12), rng.gauss(0.03, 0.12), point_count)
        y += rng.white_noise(1, point_count)[0] * rng.choice([0, 0.03, 0.06])
        y += is_scribble * 0.35 * (-1) ** np.arange(point_count)
        y = y * line.height + np.interp(x, (line.left, line.right), (line.left_y, line.right_y))
        thickness = max(1, round(page.height * rng.log_uniform(0.002, 0.01)))
        points = np.stack([x, y], axis=1).round().astype(np.int32)
        cv2.polylines(coverage, [points], False, 255, thickness, cv2.LINE_AA)
    page.reflectance *= 1 - coverage * np.float32(rng.uniform(0.6, 1) / 255)
    page.struck_lines.append(line)


def add_annotation(content: CheckContent, page: LabelledPage) -> None:
    """Write a cashier's note, such as a licence number, near the top of `page`."""
    rng = content.rng
    text = rng.choice(["", "DL ", "Acct ", "Ph "]) + stock_text.sample_identifier(rng)
    mask = content.handwriting_renderer.write(text, page.height * rng.uniform(0.03, 0.06))
    x, y = page.width * rng.uniform(0.28, 0.5), page.height * rng.uniform(0.07, 0.2)
    page.draw_mask(mask, x, y, rng.uniform(0.5, 0.95), rng.gauss(0, 0.05), (Field.TEXT, text))


def add_occlusion(
    rng: RandomSampler, page: LabelledPage, left: float, right: float, y: float, height: float
) -> float:
    """Hide the text between `left` and `right` under a finger, a sticker or a marker.

    Return the reflectance of the occluding object.
    """
    mask = np.zeros(page.reflectance.shape, np.uint8)
    half_width, side = (right - left) / 2, rng.choice([1, 1, 1, -1])
    if rng.bernoulli(0.6):
        semi_major_axis = height * rng.uniform(2, 6)
        fingertip_length = max(height * rng.uniform(1.2, 3), 0.9 * half_width)
        center = (
            round(left + half_width),
            round(y + side * max(semi_major_axis - fingertip_length, 0)),
        )
        axes = round(half_width * rng.uniform(1.05, 1.25)), round(semi_major_axis)
        cv2.ellipse(mask, center, axes, rng.gauss(0, 2), 0, 360, 255, -1)
    else:
        top, bottom = (round(y + sign * height * rng.log_uniform(0.55, 2)) for sign in (-1, 1))
        cv2.rectangle(mask, (round(left), top), (round(right), bottom), 255, -1)
    alpha = cv2.GaussianBlur(mask, (0, 0), height * rng.log_uniform(0.02, 0.12)) / np.float32(255)
    paper_level = float(np.median(page.reflectance[::4, ::4]))
    object_reflectance = paper_level * rng.categorical(
        {rng.uniform(0.3, 0.86): 3, rng.uniform(0.02, 0.3): 1}
    )
    shading = 1 + rng.uniform(0, 0.08) * rng.smooth_noise(page.height, page.width, height + 1)
    page.reflectance += alpha * (object_reflectance * shading - page.reflectance)
    return object_reflectance
