"""Tests of template.yaml for what moto does not enforce, such as permissions."""

import json
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from fnmatch import fnmatchcase

from PIL import Image, ImageFilter
from samtranslator.yaml_helper import yaml_parse

from infra.sandbox.deployment import ROOT, load_template
from infra.sandbox.gateway import create_service_client
from infra.state_machine import DEFINITIONS
from tellerline.aws import dispatch, handlers, monitoring, retention, uploads
from tellerline.aws.clients import EXPRESS_TIMEOUT_SECONDS, get_client, get_express_client
from tellerline.aws.stack import get_function_context
from tellerline.aws.workspace import Workspace
from tellerline.domain.countries import COUNTRIES
from tellerline.domain.lists import IssuedCheck, IssuedList, PayeeList
from tellerline.domain.policy import Policy
from tellerline.ledger.image_archive import load_pictures
from tellerline.operations.enrollment import enroll_item
from tellerline.operations.queries import ItemQuery, find_items
from tellerline.pipeline.stages import STAGES
from tellerline.registry.versions import _get_pointer_key
from tellerline_training.synthetic.letters import CashLetterItem
from tests.operations import get_outcome, start_shadow
from tests.specimens import (
    NOTE,
    PHOTO,
    PRINTED,
    build_cash_letter,
    draw_back,
    encode_group_4,
    encode_image,
    load_printed_check,
)
from tests.stack.faults import delete_uploads, run_retention, upload_and_wait

RESOURCES = load_template()["Resources"]


def get_resources(resource_type):
    return {
        name: resource for name, resource in RESOURCES.items() if resource["Type"] == resource_type
    }


def to_list(value):
    return value if isinstance(value, list) else [value]


def test_buckets_are_private_encrypted_versioned_tls_only_and_retained():
    policies = {
        policy["Properties"]["Bucket"]["Ref"]: policy
        for policy in get_resources("AWS::S3::BucketPolicy").values()
    }
    assert len(get_resources("AWS::S3::Bucket")) == 4
    for name, bucket in get_resources("AWS::S3::Bucket").items():
        properties = bucket["Properties"]
        assert (
            bucket["DeletionPolicy"] == policies[name]["DeletionPolicy"] == "RetainExceptOnCreate"
        )
        assert bucket["UpdateReplacePolicy"] == "Retain"
        assert list(properties["PublicAccessBlockConfiguration"].values()) == [True] * 4
        assert properties["BucketEncryption"]["ServerSideEncryptionConfiguration"]
        assert properties["VersioningConfiguration"] == {"Status": "Enabled"}
        (statement,) = policies[name]["Properties"]["PolicyDocument"]["Statement"]
        assert (statement["Effect"], statement["Action"], len(statement["Resource"])) == (
            "Deny",
            "s3:*",
            2,
        )
        assert statement["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}


def test_the_tables_are_retained_and_recoverable():
    tables = get_resources("AWS::DynamoDB::Table")
    assert len(tables) == 2
    for table in tables.values():
        assert (table["DeletionPolicy"], table["UpdateReplacePolicy"]) == (
            "RetainExceptOnCreate",
            "Retain",
        )
        assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]


def test_the_express_workflow_has_no_logging_and_times_out_before_the_dispatch_function():
    properties = RESOURCES["ExpressStateMachine"]["Properties"]
    assert properties["Type"] == "EXPRESS" and not properties.keys() & {"Logging", "Tracing"}
    dispatch_timeout = RESOURCES["DispatchFunction"]["Properties"]["Timeout"]
    visibility_timeout = RESOURCES["UploadQueue"]["Properties"]["VisibilityTimeout"]
    assert EXPRESS_TIMEOUT_SECONDS + 10 < dispatch_timeout < dispatch._CLAIM_TIMEOUT_SECONDS
    assert visibility_timeout > dispatch._CLAIM_TIMEOUT_SECONDS


def test_the_country_parameter_lists_the_librarys_countries():
    assert load_template()["Parameters"]["Country"]["AllowedValues"] == list(COUNTRIES)


def list_required_permissions(template_values, service, operation, params):
    """Yield each action, resource and leading key that IAM would check for a call."""
    if operation == "ListObjectVersions":
        yield "s3:ListBucketVersions", f"arn:aws:s3:::{params['Bucket']}", ""
    elif operation == "CopyObject":
        yield from list_required_permissions(
            template_values, service, "GetObject", params["CopySource"]
        )
        yield from list_required_permissions(template_values, service, "PutObject", params)
    elif service == "s3":
        action = {"HeadObject": "GetObject"}.get(operation, operation)
        action += "Version" * ("VersionId" in params)
        yield f"s3:{action}", f"arn:aws:s3:::{params['Bucket']}/{params['Key']}", ""
        if action.startswith("GetObject"):
            # Without this permission, S3 reports a missing key as AccessDenied.
            yield "s3:ListBucket", f"arn:aws:s3:::{params['Bucket']}", ""
            if params["Bucket"] == template_values["UploadsBucket"]:
                yield "s3:ListBucketVersions", template_values["UploadsBucket.Arn"], ""
    elif operation == "TransactWriteItems":
        for write in params["TransactItems"]:
            ((write_type, request),) = write.items()
            yield from list_required_permissions(
                template_values, service, f"{write_type}Item", request
            )
    elif operation == "BatchGetItem":
        ((table, request),) = params["RequestItems"].items()
        for key in request["Keys"]:
            yield "dynamodb:BatchGetItem", get_table_arn(template_values, table), key["pk"]["S"]
    elif service == "dynamodb":
        key = params.get("Key") or params.get("Item")
        partition_key = key["pk"] if key else params["ExpressionAttributeValues"][":pk"]
        yield (
            f"dynamodb:{operation}",
            get_table_arn(template_values, params["TableName"]),
            partition_key["S"],
        )
    elif service == "events":
        assert params["Entries"][0]["EventBusName"] == template_values["EventBus"]
        yield f"events:{operation}", template_values["EventBus.Arn"], ""
    elif service == "secretsmanager":
        yield f"{service}:{operation}", params["SecretId"], ""
    elif service == "sqs":
        assert params["QueueUrl"] == template_values["DeadLetterQueue"]
        yield f"sqs:{operation}", template_values["DeadLetterQueue.Arn"], ""
    elif service == "lambda":
        yield "lambda:InvokeFunction", params["FunctionName"], ""
    else:
        yield f"states:{operation}", params["stateMachineArn"], ""


def get_table_arn(template_values, table_name):
    (name,) = (
        name for name in ("LedgerTable", "IndexTable") if template_values[name] == table_name
    )
    return template_values[f"{name}.Arn"]


def get_granted_permissions(deployment, function):
    role = deployment.resources[f"{function}Role"]["Properties"]
    assert len(role["ManagedPolicyArns"]) == 1, "only the permission to write logs"
    return {
        (action, resource, key)
        for policy in deployment.resolve(role["Policies"])
        for statement in policy["PolicyDocument"]["Statement"]
        for action in to_list(statement["Action"])
        for resource in to_list(statement["Resource"])
        for key in statement.get("Condition", {})
        .get("ForAllValues:StringLike", {})
        .get("dynamodb:LeadingKeys", ["*"])
    }


def enroll_and_return_check(stack, cents, image):
    """Enroll the only check of a cash letter, and upload its return."""
    forward = CashLetterItem(cents, encode_group_4(image))
    upload_and_wait(stack, f"incoming/forward-{cents}", build_cash_letter(forward))
    (record,) = find_items(stack.stores, ItemQuery(f"{cents / 100:.2f}"))
    front = load_pictures(stack.stores.results, record.item)["front"]
    enroll_item(record.item, front, stack.stores.references, stack.context.model_cache, "pat")
    upload_and_wait(
        stack, f"incoming/return-{cents}", build_cash_letter(CashLetterItem(cents, type="31"))
    )


def test_each_function_has_the_permissions_it_uses_and_no_others(stack, monkeypatch, command):
    # Here the functions share a process, and one would otherwise use what another had cached.
    monkeypatch.setattr(handlers, "get_function_context", get_function_context.__wrapped__)
    monkeypatch.setattr(monitoring, "get_function_context", get_function_context.__wrapped__)
    lists, calls_by_function = stack.stores.lists, defaultdict(set)
    lists.set_standing("payees", PayeeList(rows=["Northern Gas Co."]))
    issued = IssuedList(rows=[IssuedCheck("", "1", Decimal("1.00"), "", False)])
    lists.set_standing("issued", issued)
    lists.set_standing("policy", Policy())
    assert command("accounts", "enroll", PRINTED, "--stack", stack.name)[0] == 0

    def record_call(params, model, **_):
        if function := stack.functions.running_function:
            service, template_values = model.service_model.service_name, stack.deployment.values
            calls_by_function[function].update(
                list_required_permissions(template_values, service, model.name, params)
            )

    services = "s3", "dynamodb", "events", "stepfunctions", "lambda", "secretsmanager", "sqs"
    for client in (*map(get_client, services), get_express_client()):
        client.meta.events.register("provide-client-params", record_call)
    # The uploads below exercise every AWS call. Two pages trigger pairing, and a note with a check
    # runs every stage.
    tiff_data = encode_image(
        Image.open(NOTE), "TIFF", save_all=True, append_images=[load_printed_check()]
    )
    stack.put_upload("incoming/both", tiff_data)
    (s3_event,) = (event for event in stack.drain_queue(stack.upload_queue) if "Records" in event)
    stack.sqs.send_message(QueueUrl=stack.upload_queue, MessageBody=json.dumps(s3_event))
    stack.put_upload("incoming/long", build_cash_letter(*[CashLetterItem(1)] * 21), to="1")
    # Reading a check's back loads the policy.
    endorsed = CashLetterItem(231840, PRINTED.read_bytes(), encode_image(draw_back(endorsed=True)))
    stack.put_upload("incoming/with-back", build_cash_letter(endorsed))
    stack.put_upload(
        "incoming/check", PRINTED.read_bytes(), payees=lists.save(PayeeList(rows=["A"]))
    )
    stack.put_upload("incoming/empty", b"")
    stack.put_upload("incoming/note", NOTE.read_bytes())
    stack.wait_until_idle()
    assert [r.processed for r in stack.list_results()] == [True] * 3 + [False] + [True] * 23
    # A repeat is screened against its earlier list, and a duplicate event reads its run's row.
    start_shadow(stack, "fraud")
    stack.put_upload("incoming/check", PRINTED.read_bytes())
    stack.sqs.send_message(QueueUrl=stack.upload_queue, MessageBody=json.dumps(s3_event))
    stack.wait_until_idle()
    # A replay uses the Standard workflow and the retained copy, and recounts its summary.
    stack.sqs.send_message(QueueUrl=stack.dead_letter_queue, MessageBody=json.dumps(s3_event))
    monkeypatch.setattr(retention, "_MARGIN_DAYS", 90)
    monkeypatch.setattr(uploads, "_RENEWAL_AGE", timedelta(days=-1))
    upload = stack.stores.items.get(stack.list_results()[0].id).item.upload
    Workspace(stack.settings).save_upload(upload)
    state = json.dumps({"run_id": upload.run_id})
    stack.sqs.send_message(QueueUrl=stack.dead_letter_queue, MessageBody=state)
    run_retention(stack)
    delete_uploads(stack)
    Workspace(stack.settings).start_execution(upload.for_replay(None))
    stack.wait_until_idle()
    stack.stores.registry.set_shadow("fraud", None)
    Workspace(stack.settings).start_execution(upload.for_replay([1]))
    stack.wait_until_idle()
    # A return deletes the check's reference. The second return deletes the account's last
    # reference, and so its row.
    enroll_and_return_check(stack, 777, load_printed_check().resize((1100, 504)))
    enroll_and_return_check(stack, 888, load_printed_check())
    # The second request is a retake of the first, which must have no fraud or positive pay hold.
    lists.set_standing("issued", None)
    client, photo = create_service_client(stack), Image.open(PHOTO)
    for key, image in enumerate((photo.filter(ImageFilter.GaussianBlur(3)), photo)):
        request = {
            "files": {"front": encode_image(image)},
            "headers": {"Idempotency-Key": str(key)},
        }
        (result,) = client.post("/v1/items", **request).json()["results"]
    assert "duplicate" not in get_outcome(client.get(f"/v1/items/{result['id']}").json())[1]
    assert stack.functions.invoke("DriftFunction", {}) == (None, False)
    assert '"ReadRate"' in stack.functions.log.getvalue()
    for function in stack.deployment.get_resources("AWS::Lambda::Function"):
        granted = get_granted_permissions(stack.deployment, function)
        matches = {
            (call, permission)
            for call in calls_by_function[function]
            for permission in granted
            if all(map(fnmatchcase, call, permission))
        }
        assert calls_by_function[function] == {call for call, _ in matches}, function
        # Lambda polls the upload queue with the dispatch function's role.
        expected = {
            permission
            for permission in granted
            if permission[1] != stack.deployment.values["UploadQueue.Arn"]
        }
        assert expected == {permission for _, permission in matches}, function


def test_the_state_machine_files_and_function_directories_match_the_stage_table():
    for path, definition in DEFINITIONS.items():
        assert json.loads(path.read_text()) == definition, "run `python -m infra.state_machine`"
    function_directories = {path.parent.name for path in ROOT.glob("functions/*/app.py")}
    assert function_directories == {
        "dispatch",
        "drift",
        "retention",
        "service",
        "shadow",
        *(stage.name for stage in STAGES),
    }


def test_the_retraining_role_cannot_write_the_production_pointer():
    resources = yaml_parse((ROOT / "infra/retraining.yaml").read_text())["Resources"]
    (policy,) = resources["JobRole"]["Properties"]["Policies"]
    (deny_statement,) = (
        statement
        for statement in policy["PolicyDocument"]["Statement"]
        if statement["Effect"] == "Deny"
    )
    assert "s3:PutObject" in deny_statement["Action"]
    assert fnmatchcase(
        _get_pointer_key("reader"), deny_statement["Resource"]["Fn::Sub"].split("}/")[-1]
    )
