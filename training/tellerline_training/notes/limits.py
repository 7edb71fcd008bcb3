"""Fit each template's minimum score, above the best score of any other denomination."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tellerline.images.geometry import Floats
from tellerline.notes.aligned import DesignVerifier, compute_descriptors
from tellerline.notes.designs import get_denomination
from tellerline.notes.faces import normalize_contrast
from tellerline.notes.templates import BLOCKS, Match, Template
from tellerline_training.notes.augmentation import Sample

_IMPOSTOR_COUNT, _IMAGES_PER_IMPOSTOR = 5, 6
# The lowest allowed (grey, colour) limits, keyed by `Template.is_colourful`. They guard against
# similar designs that are not in the training set. Colourful series share more of their layout.
_MIN_SCORES = {False: np.array([0.71, 1]), True: np.array([0.83, 0.67])}
# A limit is the best impostor's score, plus this fraction of its distance from 1. That addition is
# capped for the grey and the colour limit.
_MARGIN_FRACTION, _MAX_MARGINS = 0.33, np.array([0.09, 0.03])


@dataclass(frozen=True)
class Impostor:
    """A design of another denomination, and how its images match one template."""

    name: str
    matches: list[Match]
    """The match of the impostor's own template comes first, if it has one."""


def compute_template_descriptor(template: Template) -> Floats:
    colours = None if template.colours is None else template.colours[0]
    return np.asarray(
        compute_descriptors(normalize_contrast(template.grayscale_images[0]), colours, [(0, 0)])[0]
    )


def match_impostors(
    templates: Mapping[str, Template], samples: Mapping[str, Sequence[Sample]]
) -> dict[str, list[Impostor]]:
    """Match each template with the `samples` of other denominations that are nearest in grey."""
    names = list(samples)
    descriptors = np.concatenate(
        [compute_descriptors(samples[n][0].face.detail, None, [(0, 0)]) for n in names]
    )
    impostors = {}
    for design, template in templates.items():
        ranked_names = (
            names[index]
            for index in np.argsort(-(descriptors @ compute_template_descriptor(template)))
        )
        others = [
            name for name in ranked_names if get_denomination(name) != get_denomination(design)
        ][:_IMPOSTOR_COUNT]
        faces = {
            name: [sample.face for sample in samples[name][:_IMAGES_PER_IMPOSTOR]]
            for name in others
        }
        impostors[design] = [
            Impostor(name, [template.match_face(face.detail, face.colours) for face in faces[name]])
            for name in others
        ]
    return impostors


def fit_verifier(template: Template, impostors: Sequence[Impostor]) -> DesignVerifier:
    """Return the block weights and limits that separate `template` from its `impostors`."""
    template_matches = [impostor.matches[0] for impostor in impostors]
    weights = np.exp([8 * match.correlation for match in template_matches])
    differences = [
        w * (1 - m.local_correlations.clip(0)) ** 3
        for w, m in zip(weights, template_matches, strict=True)
    ]
    block_weights = (sum(differences, np.zeros(BLOCKS)) / (weights.sum() + 1e-9) + 0.003).astype(
        np.float16
    )
    scores = [
        match.compute_scores(block_weights) for impostor in impostors for match in impostor.matches
    ]
    best_scores = np.fmax.reduce([np.zeros(2), *scores])
    limits = np.maximum(
        best_scores + np.minimum(_MARGIN_FRACTION * (1 - best_scores), _MAX_MARGINS),
        _MIN_SCORES[template.is_colourful],
    )
    return DesignVerifier(template, block_weights, limits.round(4))
