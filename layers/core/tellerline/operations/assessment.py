"""Assessment of a check that has been read: image quality, validity and fraud."""

import numpy as np

from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.fingerprints import ImageFingerprint
from tellerline.fraud.model import FraudModel
from tellerline.fraud.quality import measure_quality
from tellerline.fraud.scoring import add_rule_signals, score_check
from tellerline.images.documents import Picture
from tellerline.ledger.items import Item
from tellerline.ledger.stores import Stores
from tellerline.registry.cache import ModelCache
from tellerline.rules.blank_fields import find_blank_fields, find_missing_endorsement
from tellerline.rules.letter_records import fill_from_record, find_record_mismatches
from tellerline.rules.quality import find_quality_faults
from tellerline.rules.signals import convert_to_reason
from tellerline.rules.validity import find_code_line_mismatches, find_validity_faults


def assess_check(
    item: Item, front: Picture, back: Picture | None, stores: Stores, model_cache: ModelCache
) -> Item:
    """Return `item` with its quality, its fraud score and their findings.

    Nothing here depends on other items, so items may be assessed in any order. An item that has
    been assessed before keeps its quality, which was measured on the upload itself.
    """
    result, options = item.result, item.upload.effective_options
    check, letter_record = result.check, result.source.record
    assert check is not None and item.layout is not None
    model = model_cache.load(FraudModel, "fraud", result.models)
    policy, view = (
        stores.lists.load_policy(options.policy),
        RecognizedCheck(front, check, item.layout),
    )
    reference_checks = stores.references.list_for_check(check)
    reference_features = [
        stores.references.load_features(reference, model) for reference in reference_checks
    ]
    item = item.model_copy(
        update={"reference_ids": [reference.id for reference in reference_checks]}
    )
    scored_view = view
    if any(action.field == "payee" for action in result.review):
        # Score the payee as it was read, not as it was keyed: its length and letter case are
        # handwriting features.
        recognized_check = check.model_copy(update={"payee": item.recognized_payee})
        scored_view = RecognizedCheck(front, recognized_check, view.layout)
    history = stores.references.list_history(check) if reference_features else []
    fraud = score_check(scored_view, reference_features, history, model, policy.suspect_rate)
    fraud = add_rule_signals(fraud, list(find_code_line_mismatches(check)))
    if result.quality is None:
        quality_report = measure_quality(view)
        item = item.with_result(
            *find_quality_faults(quality_report, policy.quality), quality=quality_report.quality
        )
    fraud.invalid, findings = find_blank_fields(view, model)
    findings += find_validity_faults(check, options.as_of, policy, bool(reference_features))
    findings += find_record_mismatches(check, letter_record) if letter_record else []
    findings += find_missing_endorsement(back, np.array(item.back_outline), model) if back else []
    item = item.model_copy(
        update={"image_fingerprint": ImageFingerprint.from_view(view).model_dump_json()}
    )
    return item.with_result(*findings, *map(convert_to_reason, fraud.signals), fraud=fraud)


def assess_without_image(item: Item, stores: Stores) -> Item:
    """Return `item`, whose image was not read, with reasons from its keyed fields and X9 record."""
    check, letter_record, options = (
        item.result.check,
        item.result.source.record,
        item.upload.effective_options,
    )
    assert check is not None
    policy, filled_check = (
        stores.lists.load_policy(options.policy),
        fill_from_record(check, letter_record),
    )
    return item.with_result(
        *(find_record_mismatches(check, letter_record) if letter_record else ()),
        *find_validity_faults(filled_check, options.as_of, policy, has_references=False),
    )
