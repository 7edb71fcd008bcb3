"""The fraud model's scores and migration, and its signature and handwriting comparisons."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from tellerline.fraud.detectors import DETECTORS, GROUPS, DetectorOutput
from tellerline.fraud.ink_maps import remove_rules
from tellerline.fraud.migration import _FORMAT_1_MEASURES, migrate_fraud_model
from tellerline.fraud.model import FraudModel, load_weight_arrays
from tellerline.fraud.signature_patches import match_patches_elastically
from tellerline.fraud.signatures import compute_signature_distances, extract_signature
from tellerline.fraud.styles import (
    LINE_NETWORK,
    PATCH_NETWORK,
    SIGNATURE_NETWORK,
    compute_different_writer_log_odds,
    find_writer_style,
)
from tellerline.images.alignment import Aligner, apply_warp
from tellerline.images.filters import gaussian_blur
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package

PACKAGE = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "fraud")
MODEL = FraudModel(PACKAGE)
ARRAYS = load_weight_arrays(PACKAGE)
COLUMNS = [column.split(".") for column in ARRAYS["columns"]]
MEASURES = {
    detector: st.fixed_dictionaries(
        {measure: st.floats(-4, 4) for name, measure in COLUMNS if name == detector}
    )
    for detector in DETECTORS
}


def test_there_are_at_least_twelve_detectors_in_three_groups():
    assert len(DETECTORS) >= 12
    assert {group for group, _ in DETECTORS.values()} == set(GROUPS)


@given(st.fixed_dictionaries(MEASURES), st.sampled_from(list(DETECTORS)))
def test_stronger_evidence_never_lowers_a_score(measures, increased_detector):
    before = {name: DetectorOutput(values) for name, values in measures.items()}
    after = before | {
        increased_detector: DetectorOutput(
            {name: value + 0.3 for name, value in measures[increased_detector].items()}
        )
    }
    low, high = (MODEL.predict(outputs, True).scores for outputs in (before, after))
    assert all(high[name] >= score - 1e-9 for name, score in low.items())


def test_migration_names_the_inputs_of_a_format_1_model():
    columns = ["print_differs"] * 3 + ["signature_differs"]
    np.savez(data := io.BytesIO(), columns=columns, knots=np.tile([-2.0, -1.0], (4, 1)))
    thresholds = {
        name: model | {"weights": list(model["weights"].values())}
        for name, model in PACKAGE.manifest.thresholds.items()
    }
    manifest = PACKAGE.manifest.model_copy(update={"format": 1, "thresholds": thresholds})
    stored = Package.build(
        manifest,
        {"weights.npz": data.getvalue()}
        | {name: PACKAGE.files[name] for name in (LINE_NETWORK, SIGNATURE_NETWORK)},
    )
    migrated = migrate_fraud_model(stored)
    assert migrated.manifest.thresholds["payee"] == PACKAGE.manifest.thresholds["payee"]
    assert FraudModel(stored).get_threshold(0.01, False) == pytest.approx(
        MODEL.get_threshold(0.002, False)
    )
    assert load_weight_arrays(migrated)["columns"].tolist() == [
        *(f"print_differs.{measure}" for measure in ("changed", "lost", "added")),
        "signature_differs.combined_distance",
    ]
    knots = load_weight_arrays(migrated)["knots"]
    np.testing.assert_allclose(knots[2:], [[-2, -1], [-0.756, -0.418]])
    assert migrated.files[PATCH_NETWORK] == PACKAGE.files[PATCH_NETWORK]


def test_every_input_of_a_format_1_model_is_still_measured():
    for detector, measures in _FORMAT_1_MEASURES.items():
        assert all([detector, measure] in COLUMNS for measure in measures.split())


def test_a_lower_suspect_rate_needs_a_higher_score():
    thresholds = [MODEL.get_threshold(rate, True) for rate in (0.001, 0.01, 0.1)]
    assert thresholds == sorted(set(thresholds), reverse=True)


def make_signature(seed, jitter=0, width=2, size=1.0, angle=0):
    """Return the features of a random zigzag. `seed` selects the signer, `jitter` the variation."""
    points = np.random.default_rng(seed).random((14, 2)) * [40, 70] + np.arange(14)[:, None] * [
        14,
        0,
    ]
    points += jitter * np.random.default_rng(jitter).normal(size=points.shape)
    image = Image.new("1", (400, 150))
    ImageDraw.Draw(image).line((points * size + 10).ravel().tolist(), 1, width)
    image = image.rotate(angle, expand=True)
    return extract_signature(np.asarray(image) > 0, MODEL.networks, (1 / size, 1 / size))


def test_a_signature_matches_its_reference_at_another_resolution_and_stroke_width():
    references = [make_signature(1, 1), make_signature(2, 1)]
    genuine_distances = [
        compute_signature_distances(make_signature(seed, 2, width=4, size=1.5), references)[0]
        for seed in (1, 2)
    ]
    assert max(genuine_distances) < min(
        compute_signature_distances(make_signature(seed), references)[0] for seed in range(3, 8)
    )
    assert extract_signature(np.zeros((40, 90), bool), MODEL.networks) is None


def test_a_tilted_signature_is_nearer_to_its_reference_than_another_signature_is():
    references = [make_signature(1, 1)]
    tilted, other = (
        compute_signature_distances(signature, references).combined_distance
        for signature in (make_signature(1, 2, angle=25), make_signature(3))
    )
    assert tilted < other


def test_elastic_matching_tolerates_a_smooth_warp_more_than_shuffled_patches():
    patches = make_signature(1).patch_sets[1]
    warped, shuffled = patches.copy(), patches.copy()
    warped[:, -1] += 0.15 * np.sin(2 * patches[:, -2])
    shuffled[:, -1] += np.random.default_rng(0).permutation(warped[:, -1] - patches[:, -1])
    warped_distance, shuffled_distance = (
        match_patches_elastically(query, patches).log_distance for query in (warped, shuffled)
    )
    assert warped_distance < shuffled_distance - 0.5


def make_style(mean, precision):
    """Return a Gaussian style embedding: (mean * precision, precision) in each dimension."""
    return np.array([np.full(8, mean * precision), np.full(8, precision)])


def test_writer_log_odds_grow_in_magnitude_with_precision():
    assert compute_different_writer_log_odds(make_style(1, 0), make_style(-1, 5)) == pytest.approx(
        0
    )
    assert (
        0
        < compute_different_writer_log_odds(make_style(1, 0.5), make_style(-1, 5))
        < compute_different_writer_log_odds(make_style(1, 5), make_style(-1, 5))
    )
    assert (
        compute_different_writer_log_odds(make_style(1, 5), make_style(1, 5))
        < compute_different_writer_log_odds(make_style(1, 0.5), make_style(1, 5))
        < 0
    )


def test_only_the_references_of_the_nearest_writer_are_pooled():
    references = [make_style(1, 4), make_style(-1, 4), None, make_style(1.1, 4)]
    np.testing.assert_allclose(
        find_writer_style(make_style(0.9, 2), references), make_style(1.05, 8)
    )
    np.testing.assert_allclose(
        find_writer_style(make_style(-0.9, 2), references), make_style(-1, 4)
    )


def test_a_printed_line_is_removed_and_dense_handwriting_is_kept():
    ink = np.zeros((60, 200), np.float32)
    ink[50:52], ink[10:30] = 1, 1
    remaining = remove_rules(ink, 100)
    assert remaining[10:30].all() and not remaining[40:].any()


def test_alignment_inverts_a_warp():
    target = gaussian_blur(np.random.default_rng(0).normal(size=(96, 192)).astype(np.float32), 3)
    true_warp = np.array([[2, 1.5, 0, 0.5, 0], [-1.5, 0, 1, 0, 0.7]], np.float32)
    estimated_warp = Aligner(target, [(4, 2.5, 8), (2, 1.2, 8)]).align(
        apply_warp(target, true_warp)
    )
    np.testing.assert_allclose(estimated_warp, -true_warp, atol=0.3)
