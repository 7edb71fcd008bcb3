"""A running stack on moto: uploading to it, waiting for it, and inspecting what it did."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import boto3
from moto import mock_aws

from infra.sandbox.deployment import Deployment, Json, deploy_template
from infra.sandbox.dynamodb import patch_dynamodb
from infra.sandbox.express import emulate_sync_executions
from infra.sandbox.functions import FunctionRunner, propagate_context_to_thread_pools
from infra.sandbox.parsing import patch_parsers
from tellerline.aws.clients import get_client, get_express_client
from tellerline.aws.runs import get_run_id
from tellerline.aws.stack import get_function_context, read_stack_settings
from tellerline.domain.result import Result

_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "sandbox",
    "AWS_SECRET_ACCESS_KEY": "sandbox",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    # Otherwise StartSyncExecution has a host name that moto does not intercept.
    "AWS_DISABLE_HOST_PREFIX_INJECTION": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_IDLE_TIMEOUT_SECONDS = 300
_POLL_INTERVAL_SECONDS = 0.05


class Sandbox:
    def __init__(self, deployment: Deployment) -> None:
        self.name, self.deployment = deployment.name, deployment
        self.functions = FunctionRunner(deployment)
        self.settings = read_stack_settings(self.name)
        self.context = get_function_context(self.settings)
        self.stores = self.context.stores
        self.s3, self.sqs, self.states = map(boto3.client, ("s3", "sqs", "stepfunctions"))
        (self._event_source_mapping,) = deployment.get_resources(
            "AWS::Lambda::EventSourceMapping"
        ).values()
        self.upload_queue = self._get_queue_url(
            deployment.resolve(self._event_source_mapping["EventSourceArn"])
        )
        self.dead_letter_queue = self._get_queue_url(deployment.values["DeadLetterQueue.Arn"])
        self._delivery_lock, self._failed_receipts = threading.Lock(), list[str]()
        self._event_queue = self._subscribe_to_events()

    def _get_queue_url(self, arn: str) -> str:
        return str(self.sqs.get_queue_url(QueueName=arn.rsplit(":", 1)[1])["QueueUrl"])

    def _subscribe_to_events(self) -> str:
        """Create a queue that receives the stack's events, as a user would. Return its URL."""
        url: str = self.sqs.create_queue(QueueName=f"{self.name}-subscriber")["QueueUrl"]
        attributes = self.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
        bus_parameter, events_client = (
            {"EventBusName": self.settings.event_bus},
            boto3.client("events"),
        )
        events_client.put_rule(
            Name="subscriber", EventPattern=json.dumps({"source": ["tellerline"]}), **bus_parameter
        )
        target = {"Id": "queue", "Arn": attributes["Attributes"]["QueueArn"]}
        events_client.put_targets(Rule="subscriber", Targets=[target], **bus_parameter)
        return url

    def put_upload(self, key: str, data: bytes, **metadata: str) -> str:
        """Return the id of the run that the upload will start."""
        response = self.s3.put_object(
            Bucket=self.settings.uploads_bucket, Key=key, Body=data, Metadata=metadata
        )
        return get_run_id(key, response["VersionId"])

    def deliver_uploads(self) -> None:
        """Poll the upload queue and invoke dispatch, since moto runs no event source mapping."""
        with self._delivery_lock:
            self._deliver_batches()

    def _deliver_batches(self) -> None:
        while messages := self.sqs.receive_message(
            QueueUrl=self.upload_queue, MaxNumberOfMessages=self._event_source_mapping["BatchSize"]
        ).get("Messages"):
            records = [
                {
                    "messageId": message["MessageId"],
                    "body": message["Body"],
                    "eventSource": "aws:sqs",
                }
                for message in messages
            ]
            function_name = self._event_source_mapping["FunctionName"]["Ref"]
            response, is_error = self.functions.invoke(function_name, {"Records": records})
            failed_ids = {
                entry["itemIdentifier"] for entry in response.get("batchItemFailures", [])
            }
            for message in messages:
                if is_error or message["MessageId"] in failed_ids:
                    self._failed_receipts.append(message["ReceiptHandle"])
                else:
                    self.sqs.delete_message(
                        QueueUrl=self.upload_queue, ReceiptHandle=message["ReceiptHandle"]
                    )

    def expire_visibility_timeouts(self) -> None:
        """Make the messages whose dispatch failed visible again, as SQS does after some minutes."""
        while self._failed_receipts:
            self.sqs.change_message_visibility(
                QueueUrl=self.upload_queue,
                ReceiptHandle=self._failed_receipts.pop(),
                VisibilityTimeout=0,
            )

    @contextmanager
    def deliver_in_background(self) -> Iterator[None]:
        """Keep delivering uploads, for a command that waits for their results."""
        stop = threading.Event()

        def poll_queue() -> None:
            while not stop.wait(_POLL_INTERVAL_SECONDS):
                self.deliver_uploads()

        thread = threading.Thread(target=poll_queue)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def list_executions(self, state_machine: str = "StateMachine") -> dict[str, Json]:
        """Return the executions of the template's resource `state_machine`, by name."""
        paginator = self.states.get_paginator("list_executions")
        pages = paginator.paginate(stateMachineArn=self.deployment.values[state_machine])
        return {execution["name"]: execution for page in pages for execution in page["executions"]}

    def wait_until_idle(self) -> None:
        """Deliver the upload queue's messages, and wait until no execution is running."""
        self.deliver_uploads()
        deadline = time.monotonic() + _IDLE_TIMEOUT_SECONDS
        while any(
            execution["status"] == "RUNNING" for execution in self.list_executions().values()
        ):
            if time.monotonic() > deadline:
                raise TimeoutError("An execution is still running.")
            time.sleep(_POLL_INTERVAL_SECONDS)

    def get_history(self, run_id: str) -> list[Json]:
        """Return the events of the run's Standard execution or else of its Express one."""
        executions = self.list_executions() | self.list_executions("ExpressStateMachine")
        name = min(name for name in executions if name.startswith(run_id))
        arn = executions[name]["executionArn"]
        events: list[Json] = self.states.get_execution_history(executionArn=arn)["events"]
        return events

    def list_entered_states(self, run_id: str) -> list[str]:
        return [
            event["stateEnteredEventDetails"]["name"]
            for event in self.get_history(run_id)
            if "stateEnteredEventDetails" in event
        ]

    def list_results(self) -> list[Result]:
        """Return the result files, by source."""
        objects = map(self.stores.results.read, self.stores.results.list_keys("results/"))
        return sorted(
            (Result.model_validate_json(stored.data) for stored in objects if stored),
            key=lambda r: (r.source.name, r.source.item, r.source.document_index),
        )

    def drain_queue(self, queue_url: str) -> list[Any]:
        """Empty a queue, and return its messages."""
        bodies = []
        request = {"QueueUrl": queue_url, "MaxNumberOfMessages": 10}
        while messages := self.sqs.receive_message(**request).get("Messages"):
            for message in messages:
                bodies.append(json.loads(message["Body"]))
                self.sqs.delete_message(QueueUrl=queue_url, ReceiptHandle=message["ReceiptHandle"])
        return bodies

    def receive_events(self) -> list[Json]:
        """Return the EventBridge events that the stack has sent since the last call."""
        return self.drain_queue(self._event_queue)


@contextmanager
def start_sandbox(name: str = "sandbox", **parameters: str) -> Iterator[Sandbox]:
    """Yield a new stack with the bundled models. The user's own AWS settings are hidden from it."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
    config: Any = {
        "stepfunctions": {"execute_state_machine": True},
        "lambda": {"use_docker": False},
    }
    with (
        patch.dict(os.environ, environment | _ENVIRONMENT, clear=True),
        mock_aws(config=config),
        patch_dynamodb(),
        patch_parsers(),
        propagate_context_to_thread_pools(),
    ):
        boto3.setup_default_session()
        try:
            stack = Sandbox(deploy_template(name, parameters))
            stack.functions.intercept_invocations(boto3.DEFAULT_SESSION.events)
            stack.stores.registry.install_bundled()
            with emulate_sync_executions(stack.functions):
                yield stack
        finally:
            get_client.cache_clear()
            get_express_client.cache_clear()
            get_function_context.cache_clear()
