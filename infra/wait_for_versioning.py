"""Waits until a new stack's buckets can be written to: `python -m infra.wait_for_versioning STACK`.

For up to 15 minutes after versioning is first enabled, S3 may answer 404 for a new object.
"""

import sys
import time
from datetime import UTC, datetime, timedelta

from tellerline.aws.clients import get_client

_PROPAGATION_TIME = timedelta(minutes=15)
_BUCKET_TYPE = "AWS::S3::Bucket"


def get_remaining_seconds(stack_name: str, now: datetime) -> float:
    """Return the seconds until the stack's newest bucket is `_PROPAGATION_TIME` old."""
    resources = get_client("cloudformation").describe_stack_resources(StackName=stack_name)
    created_times = [
        resource["Timestamp"]
        for resource in resources["StackResources"]
        if resource["ResourceType"] == _BUCKET_TYPE
        and resource["ResourceStatus"] == "CREATE_COMPLETE"
    ]
    return max(
        [0.0, *((created + _PROPAGATION_TIME - now).total_seconds() for created in created_times)]
    )


if __name__ == "__main__":
    if seconds := get_remaining_seconds(sys.argv[1], datetime.now(UTC)):
        print(
            f"Waiting {seconds / 60:.0f} minutes for the buckets' versioning to propagate.",
            flush=True,
        )
        time.sleep(seconds)
