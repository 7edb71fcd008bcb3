"""Composite documents onto backgrounds, to simulate scans and photographs."""

import math

import cv2
import numpy as np

from tellerline.images.geometry import Floats, Quad, compute_homography, make_rectangle
from tellerline_training.synthetic import paper, random_text
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.font_renderer import FontRenderer
from tellerline_training.synthetic.labelled_page import LabelledPage
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels


def draw_scene_background(rng: RandomSampler, width: int, height: int) -> Floats:
    """Return a greyscale background (0 to 255) that resembles a scanner lid, a table or clutter."""
    grey = np.full(
        (height, width), rng.categorical({rng.uniform(20, 235): 6, 255.0: 2, 5.0: 1}), np.float32
    )
    if rng.bernoulli(0.3):
        return grey
    for _ in range(rng.randint(1, 3)):
        coarse = rng.white_noise(int(rng.log_uniform(2, height)), int(rng.log_uniform(2, width)))
        grey += rng.log_uniform(2, 30) * cv2.resize(
            coarse, (width, height), interpolation=cv2.INTER_CUBIC
        )
    for _ in range(rng.categorical({0: 5, 1: 2, 3: 1, 8: 1})):
        corners = np.array(
            [(rng.uniform(-0.5, 1.5) * width, rng.uniform(-0.5, 1.5) * height) for _ in range(3)],
            np.int32,
        )
        if rng.bernoulli(0.5):
            cv2.fillPoly(grey, [corners], rng.uniform(0, 255))
        else:
            axes = (rng.randint(3, width // 3), rng.randint(3, height // 3))
            cv2.ellipse(
                grey,
                corners[0].tolist(),
                axes,
                rng.uniform(0, 180),
                0,
                360,
                rng.uniform(0, 255),
                -1,
            )
    return grey


def _draw_dead_leaves(rng: RandomSampler, width: int, height: int) -> Floats:
    """Return an image from the "dead leaves" model: random shapes with natural image statistics."""
    grey = draw_scene_background(rng, width, height)
    for _ in range(int(rng.log_uniform(5, 600))):
        radius, grey_level = (
            min(rng.paretovariate(1.1) * rng.log_uniform(2, 20), width / 2),
            rng.uniform(0, 255),
        )
        centre = rng.randrange(width), rng.randrange(height)
        if rng.bernoulli(0.6):
            axes = round(radius), round(radius * rng.log_uniform(0.1, 1))
            cv2.ellipse(grey, centre, axes, rng.uniform(0, 180), 0, 360, grey_level, -1)
        else:
            cv2.fillPoly(
                grey, [(centre + radius * rng.white_noise(4, 2)).astype(np.int32)], grey_level
            )
    grey = np.asarray(cv2.GaussianBlur(grey, (0, 0), rng.log_uniform(0.5, 4)))
    return grey * rng.uniform(0.4, 0.8) + draw_scene_background(rng, width, height) * rng.uniform(
        0.1, 0.6
    )


def draw_other_document(rng: RandomSampler, assets: GeneratorAssets) -> Pixels:
    """Return a negative example: a text page, logo or texture that is neither check nor note."""
    width, height = rng.randint(250, 600), rng.randint(220, 600)
    if rng.bernoulli(0.45):
        return np.clip(_draw_dead_leaves(rng, width, height), 0, 255).astype(np.uint8)
    if rng.bernoulli(0.25):
        grey = draw_scene_background(rng, width, height) * paper.draw_logo(
            rng, height, width
        ) ** rng.bernoulli(0.4)
        return np.asarray(np.clip(grey, 0, 255), np.uint8)
    page = LabelledPage(paper.draw_background(rng, height, width, 20))
    font_renderer, size = FontRenderer(rng, rng.choice(assets.print_fonts)), rng.log_uniform(4, 22)
    y, margin = size * rng.uniform(2, 5), width * rng.uniform(0.03, 0.2)
    rows = [
        font_renderer.write(
            " ".join(random_text.sample_phrase(rng, assets) for _ in range(rng.randint(1, 6))),
            size,
        )
        for _ in range(6)
    ]
    while y < height - size:
        row = rng.choice(rows)
        page.draw_mask(row.resize(min(1, (width - 2 * margin) / row.width), 1), margin, y, 0.85)
        if rng.bernoulli(0.08):
            page.draw_rule(margin, y + 2, width - margin, y + 3, 0.7)
        y += size * rng.categorical({1.8: 6, 3.5: 1, 7: 0.4})
    if rng.bernoulli(0.4):
        logo = paper.draw_logo(rng, rng.randint(20, 120), rng.randint(20, 120))
        page.multiply(logo, rng.uniform(0, width - 60), rng.uniform(0, height - 60))
    return np.clip(page.reflectance * 255, 0, 255).astype(np.uint8)


def composite_document(scene: Floats, document: Pixels, outline: Quad) -> Floats:
    """Draw `document` onto `scene` at `outline`, and return its alpha mask in the scene."""
    extent = np.linalg.norm(outline[[1, 3]] - outline[0], axis=1)
    width, height = (
        np.maximum(np.minimum(extent * 1.3, document.shape[::-1]), 2).astype(int).tolist()
    )
    resized = cv2.resize(document, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    matrix, size = (
        compute_homography(make_rectangle(0, 0, width, height) - 0.5, outline - 0.5),
        scene.shape[::-1],
    )
    coverage = cv2.warpPerspective(np.ones_like(resized), matrix, size)
    scene *= 1 - coverage
    scene += cv2.warpPerspective(resized, matrix, size)
    return np.asarray(coverage)


def sample_scan_outline(rng: RandomSampler, width: float, height: float, max_margin: float) -> Quad:
    """Return an outline that nearly fills the frame, within `max_margin`, with a slight skew."""
    if rng.bernoulli(0.3):
        return make_rectangle(0, 0, width, height)
    max_margin *= rng.random()
    left, top, right, bottom = (rng.uniform(-0.012, max_margin) for _ in range(4))
    outline = make_rectangle(left, top, 1 - right, 1 - bottom)
    outline += np.outer([1, -1, -1, 1], [0, rng.gauss(0, 0.012 + max_margin * 0.15)])
    return (outline + rng.white_noise(4, 2) * (0.002 + max_margin * 0.06)) * [width, height]


def sample_photo_outline(rng: RandomSampler, aspect: float, width: float, height: float) -> Quad:
    """Return an outline with a random position, rotation and perspective."""
    angle = rng.gauss(0, 0.08) if rng.bernoulli(0.65) else rng.uniform(-0.8, 0.8)
    angle += math.pi / 2 * rng.categorical({0: 6, 1: 1, 2: 1, 3: 1})
    outline = make_rectangle(-aspect, -1, aspect, 1)
    tilt = np.array([rng.gauss(0, 0.06) / aspect, rng.gauss(0, 0.06)]) * rng.bernoulli(0.7)
    outline = outline / (1 + outline @ tilt)[:, None]
    outline = outline @ np.array(
        [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    )
    outline -= outline.min(axis=0)
    outline *= (np.array([width, height]) / outline.max(axis=0)).min() * rng.uniform(0.45, 1)
    translated_outline: Quad = outline + (np.array([width, height]) - outline.max(axis=0)) * [
        rng.random(),
        rng.random(),
    ]
    return translated_outline


def apply_exposure(rng: RandomSampler, scene: Floats) -> Pixels:
    """Return `scene` as 8-bit pixels, with uneven illumination and sensor noise."""
    height, width = scene.shape
    illumination = rng.uniform(0.7, 1.15) + rng.uniform(0, 0.1) * rng.smooth_noise(
        height, width, width / 2
    )
    return np.clip(
        scene * illumination + rng.uniform(0, 3) * rng.white_noise(height, width), 0, 255
    ).astype(np.uint8)
