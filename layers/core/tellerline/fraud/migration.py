"""Migration of a stored fraud model to the present format."""

import io
from collections import Counter

import numpy as np

from tellerline.fraud.styles import PATCH_NETWORK
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package

FRAUD_FORMAT = 2
_OTHER_WRITER_MEASURES = "against_entries against_entries_and_writer against_references"
_FORMAT_1_MEASURES = {
    "clarity": (
        "has_grey_levels sharpness reference_has_grey_levels reference_sharpness reference_count "
        "payee_length payee_probability words_probability payee_log_height words_log_height "
        "is_case_consistent is_case_familiar entry_detection reference_entry_detection "
        "signature_detection signature_precision reference_signature_detection "
        "reference_signature_precision"
    ),
    "print_differs": "changed lost added",
    "code_line_differs": "offset line_dissimilarity segment_dissimilarity",
    "paper_washed": "payee_tone_step words_tone_step",
    "signature_differs": "combined_distance patch_distance style_distance",
    "writing_differs": "all_entries nearest_entry second_nearest_entry date_format",
    "payee_other_hand": _OTHER_WRITER_MEASURES,
    "payee_other_ink": "darkness density blueness words_darkness words_density",
    "amount_other_hand": (
        f"prefix_against_entries prefix_against_entries_and_writer {_OTHER_WRITER_MEASURES} "
        "words_against_references figures_against_references"
    ),
    "serial_out_of_sequence": "log_gap",
    "amount_unusual": "log_ratio",
    "payer_name_differs": "dissimilarity confident_dissimilarity",
    "bank_name_differs": "dissimilarity confident_dissimilarity",
}
_FORMAT_1_PRESENCE_FEATURES = (
    "is_detected log_mass detection log_length top_probability relative_height darkness other_count"
)
_FORMAT_1_ENDORSEMENT_FEATURES = "log_short_strokes log_tall_strokes log_ink"
# Format 1 was fitted to genuine checks that never have a second pen. So without references its
# threshold is the one for this fraction of the suspect rate.
_FORMAT_1_UNREFERENCED_RATE_FACTOR = 0.2
# The scale and the offset from format 1's signature distances to the present ones. They match the
# two versions' quantiles on generated checks.
_FORMAT_1_KNOT_TRANSFORMS = {
    "signature_differs.combined_distance": (0.338, -0.08),
    "signature_differs.patch_distance": (0.384, 0.07),
}


def load_bundled_patch_network() -> bytes:
    """Return the patch network. It is pretrained, so every fraud model has the same one."""
    return (BUNDLED_MODELS_DIRECTORY / "fraud" / PATCH_NETWORK).read_bytes()


def migrate_fraud_model(package: Package) -> Package:
    """Return `package` in FRAUD_FORMAT, naming the inputs that format 1 stores by position."""
    if package.manifest.format == FRAUD_FORMAT:
        return package
    arrays = dict(np.load(io.BytesIO(package.files["weights.npz"]), allow_pickle=False))
    arrays["columns"] = np.array(
        [
            f"{detector}.{measure}"
            for detector, count in Counter(arrays["columns"].tolist()).items()
            for measure in _FORMAT_1_MEASURES[detector].split()[:count]
        ]
    )
    for column, knots in zip(arrays["columns"], arrays["knots"], strict=True):
        scale, offset = _FORMAT_1_KNOT_TRANSFORMS.get(column, (1, 0))
        knots[:] = scale * knots + offset
    np.savez_compressed(data := io.BytesIO(), allow_pickle=False, **arrays)
    thresholds = {}
    for name, model in package.manifest.thresholds.items():
        is_endorsement = name == "endorsed"
        features = _FORMAT_1_ENDORSEMENT_FEATURES if is_endorsement else _FORMAT_1_PRESENCE_FEATURES
        weights = dict(zip(features.split(), model["weights"], strict=False))
        thresholds[name] = model | {"weights": weights}
        if name == "all_unreferenced":
            thresholds[name]["thresholds"] = [
                [rate / _FORMAT_1_UNREFERENCED_RATE_FACTOR, score]
                for rate, score in model["thresholds"]
            ]
    changes = {"format": FRAUD_FORMAT, "thresholds": thresholds}
    files = {
        **package.files,
        "weights.npz": data.getvalue(),
        PATCH_NETWORK: load_bundled_patch_network(),
    }
    return Package.build(package.manifest.model_copy(update=changes), files)
