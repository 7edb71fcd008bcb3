"""Fit a design's template by aligning and averaging its images."""

import numpy as np
from sklearn.cluster import KMeans

from tellerline.images.alignment import Warp, apply_warp
from tellerline.images.filters import gaussian_blur
from tellerline.images.geometry import Floats
from tellerline.notes.faces import CHROMA_BLOCK_SIDE, Face
from tellerline.notes.regions import compare_regions, measure_altered_area
from tellerline.notes.templates import Match, PrintTolerance, Template

_IMAGES_PER_VARIANT, _MAX_VARIANTS, _MAX_IMAGES = 25, 6, 80
# An image with a lower correlation shows another design, or is badly cropped.
_MIN_CORRELATION = 0.45
# An image at or above this correlation is always included in the mean.
_GOOD_CORRELATION = 0.8
# Any other is excluded if it is more than this below the 60th percentile of the correlations.
_CORRELATION_TOLERANCE = 0.06
MIN_IMAGES_FOR_OUTLIERS, _MIN_ALIGNED_CORRELATION = 4, 0.75
_MIN_SAME_DESIGN_CORRELATION, _MAX_HUE_ROTATION = 0.62, 22
_MIN_IMAGES_FOR_TOLERANCE, _BLOCK_TOLERANCE_QUANTILE = 20, 0.9
# The limit on the altered area is _AREA_FACTOR times the _AREA_QUANTILE of the training images'
# altered areas, and at least _MIN_AREA_LIMIT.
_AREA_FACTOR, _AREA_QUANTILE, _MIN_AREA_LIMIT = 1.3, 0.98, 0.18


def _warp_plane(plane: Floats, warp: Warp, step: int = 1) -> Floats:
    median_level = np.median(plane)
    return np.asarray(apply_warp(plane - median_level, warp, step) + median_level)


def _find_medoid(faces: list[Face]) -> Face:
    descriptors = np.stack([gaussian_blur(face.detail, 2.5, 4).ravel() for face in faces])
    descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-6
    return faces[int((descriptors @ descriptors.sum(axis=0)).argmax())]


def _average_faces(faces: list[Face], warps: list[Warp]) -> tuple[Floats, Floats | None]:
    """Return the mean greyscale image and the mean block colours of the warped `faces`."""
    pairs = list(zip(faces, warps, strict=True))
    grayscale_images = [_warp_plane(face.grey, warp) for face, warp in pairs]
    level, contrast = np.mean([(grey.mean(), grey.std()) for grey in grayscale_images], axis=0)
    grey = np.mean([(grey - grey.mean()) / (grey.std() + 1) for grey in grayscale_images], axis=0)
    colours = [
        np.dstack(
            [
                _warp_plane(plane, warp, CHROMA_BLOCK_SIDE)
                for plane in face.colours.transpose(2, 0, 1)
            ]
        )
        for face, warp in pairs
        if face.colours is not None
    ]
    return (grey * contrast + level).clip(0, 255), np.mean(colours, axis=0) if colours else None


def _make_template(means: list[tuple[Floats, Floats | None]]) -> Template:
    """Return a template of `means`, rounded to whole levels as it is stored."""
    grayscale_images = np.stack([grey for grey, _ in means]).round().astype(np.float32)
    if (first := means[0][1]) is None:
        return Template(grayscale_images, None)
    colours = np.stack(
        [first if variant_colours is None else variant_colours for _, variant_colours in means]
    )
    return Template(grayscale_images, colours.round().astype(np.float32))


def _match_upright(template: Template, face: Face) -> tuple[Face, Match]:
    """Return `face` and its match, rotated by 180 degrees if it matches only that way."""
    match = template.match_face(face.detail, None)
    if match.correlation < _MIN_CORRELATION:
        rotated_face = Face(face.image.rotate(180))
        rotated_match = template.match_face(rotated_face.detail, None)
        if rotated_match.correlation > _MIN_CORRELATION + 0.1:
            return rotated_face, rotated_match
    return face, match


def matches_design(template: Template, face: Face) -> bool:
    """Return whether `face`, in either orientation, has the print and colours of `template`."""
    face = _match_upright(template, face)[0]
    match = template.match_face(face.detail, face.colours)
    is_other_colour = match.colour_errors is not None and match.colour_errors[0] > _MAX_HUE_ROTATION
    return match.correlation >= _MIN_SAME_DESIGN_CORRELATION and not is_other_colour


def _fit_tolerance(template: Template, faces: list[Face]) -> PrintTolerance:
    """Fit the tolerances of `template` to the upright, genuine `faces`."""
    if len(faces) < _MIN_IMAGES_FOR_TOLERANCE:
        return PrintTolerance()
    differences = [compare_regions(template, face).compute_differences() for face in faces]
    blocks = np.quantile(differences, _BLOCK_TOLERANCE_QUANTILE, axis=0).astype(np.float16)
    areas = [measure_altered_area(difference - blocks) for difference in differences]
    limit = max(_AREA_FACTOR * float(np.quantile(areas, _AREA_QUANTILE)), _MIN_AREA_LIMIT)
    return PrintTolerance(blocks, min(limit, PrintTolerance().max_altered_area))


def fit_template(faces: list[Face]) -> tuple[Template, list[int]]:
    """Return the template, and each face's rotation: 0, 180, or -1 if it does not match."""
    subset = faces[:: len(faces) // _MAX_IMAGES + 1]
    template = Template(_find_medoid(subset).grey[None], None)
    for batch in (subset[:30], subset):
        matches = [_match_upright(template, face) for face in batch]
        # A badly aligned image would only blur the mean.
        min_correlation = min(
            np.quantile([match.correlation for _, match in matches], 0.6) - _CORRELATION_TOLERANCE,
            _GOOD_CORRELATION,
        )
        inliers = [
            (face, match.warp)
            for face, match in matches
            if match.correlation >= min_correlation or len(matches) < MIN_IMAGES_FOR_OUTLIERS
        ]
        # Position the template at the images' median warp, not at the medoid image's.
        median_warp = np.median([warp for _, warp in inliers], axis=0) * (len(inliers) > 2)
        means = [
            _average_faces(
                [face for face, _ in inliers], [warp - median_warp for _, warp in inliers]
            )
        ]
        template = _make_template(means)
    matches = [_match_upright(template, face) for face in faces]
    rotations = [
        -1 if match.correlation < _MIN_CORRELATION else 180 * (upright is not face)
        for face, (upright, match) in zip(faces, matches, strict=True)
    ]
    matched_faces, warps = zip(
        *(
            (f, m.warp)
            for f, m in matches
            if m.correlation >= min(min_correlation, _MIN_CORRELATION)
        ),
        strict=True,
    )
    if (count := min(len(matched_faces) // _IMAGES_PER_VARIANT, _MAX_VARIANTS)) > 1:
        aligned = [
            gaussian_blur(apply_warp(f.detail, w), 2, 4).ravel()
            for f, w in zip(matched_faces, warps, strict=True)
        ]
        labels = KMeans(count, n_init=3, random_state=0).fit_predict(aligned)
        for members in (np.flatnonzero(labels == label) for label in range(count)):
            if len(members) > 2:
                means.append(
                    _average_faces(
                        [matched_faces[index] for index in members],
                        [warps[index] for index in members],
                    )
                )
    template = _make_template(means)
    # Badly cropped images are left out, because their differences are not print variation.
    aligned_faces = [
        face for face, match in matches if match.correlation >= _MIN_ALIGNED_CORRELATION
    ]
    template.tolerance = _fit_tolerance(template, aligned_faces)
    return template, rotations
