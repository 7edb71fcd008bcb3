"""Expiry of archived images: by deletion in a home, and by a lifecycle rule on AWS."""

import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from tellerline.domain.errors import ConflictError
from tellerline.domain.policy import Policy
from tellerline.ledger.image_archive import get_archive_key
from tellerline.ledger.indexes import get_queue_index
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.stores import Stores

SPOOL_DIRECTORY = "uploads"
"""The subdirectory of a home for uploads that were passed as bytes and are not yet decided."""
_SECONDS_PER_DAY = 86_400


def _get_retention_days(record: ItemRecord | None, standing_policy: Policy, stores: Stores) -> int:
    """Return the number of days for which the images of `record` are kept.

    That is `keep_images_days` of the policy that the item was uploaded with, or else of
    `standing_policy`. If both set it, the greater value applies.
    """
    if record is None or (version := record.item.upload.options.policy) is None:
        return standing_policy.keep_images_days
    upload_policy_days = stores.lists.load_policy(version).keep_images_days
    is_standing_default = standing_policy.keep_images_days == Policy().keep_images_days
    return (
        upload_policy_days
        if is_standing_default
        else max(upload_policy_days, standing_policy.keep_images_days)
    )


def expire_images(home: Path, stores: Stores, run_policy: Policy) -> None:
    """Delete the images that are past their retention, at most once a day.

    The images of an item that is waiting for review or for a replay are kept. `run_policy` is the
    current run's policy, whose `keep_images_days` may be less than the standing policy's.
    """
    marker_path, now = home / ".expired", time.time()
    if marker_path.exists() and 0 <= now - marker_path.stat().st_mtime < _SECONDS_PER_DAY:
        return
    marker_path.touch()
    standing_policy = stores.lists.load_standing_policy()
    min_days = min(standing_policy.keep_images_days, run_policy.keep_images_days)
    for path in home.glob(f"{SPOOL_DIRECTORY}/.*"):
        with suppress(FileNotFoundError):
            if now - path.stat().st_mtime > standing_policy.keep_images_days * _SECONDS_PER_DAY:
                path.unlink()
    for path in home.glob("images/*.zip"):
        age_days = (now - path.stat().st_mtime) / _SECONDS_PER_DAY
        if age_days <= min_days:
            continue
        record = stores.items.get(path.stem)
        is_pending = record is not None and record.status in ("review", "failed")
        if not is_pending and age_days > _get_retention_days(record, standing_policy, stores):
            path.unlink(missing_ok=True)


def renew_waiting_images(stores: Stores, received_before: datetime) -> None:
    """Rewrite the images of items in review that were received before `received_before`.

    This resets each object's age, so that the S3 lifecycle rule does not delete it.
    """
    for record in stores.items.query(get_queue_index("review")):
        key = get_archive_key(record.result.id)
        if record.received_at < received_before and (stored := stores.results.read(key)):
            # The condition fails if the item has been purged since the read.
            with suppress(ConflictError):
                stores.results.compare_and_swap(key, stored.data, stored.tag)
