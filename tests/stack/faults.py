"""Test helpers that drive a stack and inject errors into its AWS calls."""

from botocore.exceptions import ClientError

from tellerline.aws.clients import get_client
from tellerline.aws.runs import RunTable
from tellerline.storage.s3 import S3Store
from tests.specimens import PRIVATE_TEXTS


def upload_and_wait(stack, key, data, **metadata):
    run_id = stack.put_upload(key, data, **metadata)
    stack.wait_until_idle()
    assert RunTable(stack.settings).read(run_id) or run_id in stack.list_executions()
    assert stack.list_executions().get(run_id, {"status": "SUCCEEDED"})["status"] == "SUCCEEDED"
    return run_id


def run_retention(stack):
    assert stack.functions.invoke("RetentionFunction", {}) == (None, False)


def delete_uploads(stack):
    """Delete every version of every upload, as the bucket's lifecycle rule eventually does."""
    uploads = S3Store(stack.s3, stack.settings.uploads_bucket)
    for key in list(uploads.list_keys("incoming/")):
        uploads.delete(key)


def count_messages(stack, queue_url):
    """Return the number of visible and in-flight messages."""
    attribute_names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    attributes = stack.sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=attribute_names)
    return sum(map(int, attributes["Attributes"].values()))


def fail_aws_calls(service, operation, failure_count, error_code, http_status, key_prefix=""):
    """Fail the next `failure_count` calls of `operation`. Return a live list of the failures."""
    failed_calls = []

    def raise_error(params, **_):
        if len(failed_calls) < failure_count and str(params.get("Key")).startswith(key_prefix):
            failed_calls.append(operation)
            response = {
                "Error": {"Code": error_code, "Message": PRIVATE_TEXTS[0]},
                "ResponseMetadata": {"HTTPStatusCode": http_status},
            }
            raise ClientError(response, operation)

    get_client(service).meta.events.register(f"provide-client-params.*.{operation}", raise_error)
    return failed_calls
