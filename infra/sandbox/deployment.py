"""Deployment of template.yaml on moto. Every resource comes from the template."""

import io
import json
import re
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse

ROOT = Path(__file__).parent.parent.parent
Json = dict[str, Any]
_CODE_BUCKET = "sandbox-code"
_PATH_PROPERTIES = ("CodeUri", "ContentUri", "DefinitionUri")
# moto's CloudFormation ignores these types, or creates them incorrectly.
_CREATED_THROUGH_BOTO3 = (
    "AWS::SecretsManager::Secret",
    "AWS::StepFunctions::StateMachine",
    "AWS::Lambda::EventSourceMapping",
)
# moto's CloudFormation has no such types. The tests read them from the template instead.
_UNSUPPORTED_TYPES = (
    "AWS::ApiGatewayV2::Api",
    "AWS::ApiGatewayV2::Stage",
    "AWS::Lambda::Permission",
    "AWS::S3::BucketPolicy",
    "AWS::SQS::QueuePolicy",
    "AWS::CloudWatch::Alarm",
    "AWS::CloudWatch::Dashboard",
)
# These get fixed names, so that every sandbox has the same state machine definitions to parse.
_NAME_PROPERTIES = {"AWS::Lambda::Function": "FunctionName", "AWS::SQS::Queue": "QueueName"}


def load_template() -> Json:
    template: Json = yaml_parse((ROOT / "template.yaml").read_text())
    return template


@cache
def _translate_template() -> str:
    """Return plain CloudFormation, with each local path turned into a key of the code bucket."""
    source = load_template()
    for resource in source["Resources"].values():
        for name in resource["Properties"].keys() & _PATH_PROPERTIES:
            resource["Properties"][name] = f"s3://{_CODE_BUCKET}/{resource['Properties'][name]}"
    return json.dumps(transform(source, {}, None))


@dataclass
class Deployment:
    name: str
    resources: Json
    """The translated template's resources."""
    values: dict[str, str]
    """The value of each `Ref` and `Fn::GetAtt`, keyed as `Name` or `Name.Attribute`."""

    def resolve(self, value: Any) -> Any:
        """Return the template `value` with each `Ref`, `Fn::GetAtt` and `Fn::Sub` evaluated."""
        match value:
            case {"Ref": name}:
                return self.values[name]
            case {"Fn::GetAtt": path}:
                return self.values[path if isinstance(path, str) else ".".join(path)]
            case {"Fn::Sub": text}:
                return re.sub(r"\$\{(.+?)\}", lambda name: self.values[name[1]], text)
            case dict():
                return {key: self.resolve(inner) for key, inner in value.items()}
            case list():
                return [self.resolve(inner) for inner in value]
        return value

    def get_resources(self, resource_type: str) -> dict[str, Json]:
        return {
            name: resource["Properties"]
            for name, resource in self.resources.items()
            if resource["Type"] == resource_type
        }


def _build_arns(deployment: Deployment) -> dict[str, str]:
    values, region, account_id = (
        deployment.values,
        deployment.values["AWS::Region"],
        deployment.values["AWS::AccountId"],
    )
    arn_prefixes = {
        "AWS::S3::Bucket": "s3:::",
        "AWS::SQS::Queue": f"sqs:{region}:{account_id}:",
        "AWS::Lambda::Function": f"lambda:{region}:{account_id}:function:",
        "AWS::DynamoDB::Table": f"dynamodb:{region}:{account_id}:table/",
        "AWS::Events::EventBus": f"events:{region}:{account_id}:event-bus/",
        "AWS::IAM::Role": f"iam::{account_id}:role/",
    }
    return {
        f"{name}.Arn": f"arn:aws:{prefix}{values[name].rsplit('/', 1)[-1]}"
        for resource_type, prefix in arn_prefixes.items()
        for name in deployment.get_resources(resource_type)
    }


def _configure_buckets(deployment: Deployment) -> None:
    s3 = boto3.client("s3")
    for name, properties in deployment.get_resources("AWS::S3::Bucket").items():
        bucket = deployment.values[name]
        s3.put_bucket_versioning(
            Bucket=bucket, VersioningConfiguration=properties["VersioningConfiguration"]
        )
        queues = [
            {
                "QueueArn": queue["Queue"],
                "Events": [queue["Event"]],
                "Filter": {"Key": {"FilterRules": queue["Filter"]["S3Key"]["Rules"]}},
            }
            for queue in deployment.resolve(properties.get("NotificationConfiguration", {})).get(
                "QueueConfigurations", []
            )
        ]
        if queues:
            s3.put_bucket_notification_configuration(
                Bucket=bucket, NotificationConfiguration={"QueueConfigurations": queues}
            )


def _create_state_machines(deployment: Deployment) -> None:
    for properties in deployment.get_resources("AWS::StepFunctions::StateMachine").values():
        properties = deployment.resolve(properties)
        definition = (ROOT / properties["DefinitionS3Location"]["Key"]).read_text()
        for key, value in properties["DefinitionSubstitutions"].items():
            definition = definition.replace(f"${{{key}}}", value)
        boto3.client("stepfunctions").create_state_machine(
            name=properties["StateMachineName"],
            definition=definition,
            roleArn=properties["RoleArn"],
            type=properties.get("StateMachineType", "STANDARD"),
        )


def _create_secrets(deployment: Deployment) -> dict[str, str]:
    """Return the ARN of each secret, by its name in the template."""
    client = boto3.client("secretsmanager")
    return {
        name: client.create_secret(
            Name=f"{deployment.name}-{name}",
            SecretString=client.get_random_password(**properties["GenerateSecretString"])[
                "RandomPassword"
            ],
        )["ARN"]
        for name, properties in deployment.get_resources("AWS::SecretsManager::Secret").items()
    }


def _replace_references(value: Any, physical_ids: dict[str, str]) -> Any:
    text = json.dumps(value)
    for name, physical_id in physical_ids.items():
        text = text.replace(json.dumps({"Ref": name}), json.dumps(physical_id))
    return json.loads(text)


def deploy_template(name: str, parameters: dict[str, str] | None = None) -> Deployment:
    translated_template, s3, cloudformation = (
        json.loads(_translate_template()),
        boto3.client("s3"),
        boto3.client("cloudformation"),
    )
    region, account_id = s3.meta.region_name, boto3.client("sts").get_caller_identity()["Account"]
    values = {
        key: str(parameter["Default"])
        for key, parameter in translated_template["Parameters"].items()
    } | (parameters or {})
    deployment = Deployment(
        name,
        translated_template["Resources"],
        {
            **values,
            "AWS::StackName": name,
            "AWS::Partition": "aws",
            "AWS::Region": region,
            "AWS::AccountId": account_id,
        },
    )
    state_machine_arns = {
        key: f"arn:aws:states:{region}:{account_id}:stateMachine:{name}-{key}"
        for key in deployment.get_resources("AWS::StepFunctions::StateMachine")
    }
    # FunctionRunner runs the real handlers, so an empty ZIP file is enough as each function's code.
    empty_zip = io.BytesIO()
    zipfile.ZipFile(empty_zip, "w").close()
    s3.create_bucket(Bucket=_CODE_BUCKET)
    for key in re.findall(r'"S3Key": "(.+?)"', _translate_template()):
        s3.put_object(Bucket=_CODE_BUCKET, Key=key, Body=empty_zip.getvalue())
    creatable_resources = {
        key: {field: value for field, value in resource.items() if field != "DependsOn"}
        for key, resource in deployment.resources.items()
        if resource["Type"] not in _CREATED_THROUGH_BOTO3 + _UNSUPPORTED_TYPES
    }
    for key, resource in creatable_resources.items():
        if name_property := _NAME_PROPERTIES.get(resource["Type"]):
            resource["Properties"] = {**resource["Properties"], name_property: f"{name}-{key}"}
    secret_arns = _create_secrets(deployment)
    del translated_template["Outputs"]["ServiceUrl"]
    cloudformation.create_stack(
        StackName=name,
        TemplateBody=json.dumps(
            _replace_references(
                {**translated_template, "Resources": creatable_resources},
                state_machine_arns | secret_arns | {"Dashboard": "none"},
            )
        ),
        Parameters=[
            {"ParameterKey": key, "ParameterValue": value} for key, value in values.items()
        ],
        Capabilities=["CAPABILITY_IAM"],
    )
    for resource in cloudformation.describe_stack_resources(StackName=name)["StackResources"]:
        if {"LogicalResourceId", "PhysicalResourceId"} <= resource.keys():
            deployment.values[resource["LogicalResourceId"]] = resource["PhysicalResourceId"]
    for key, bus in deployment.get_resources("AWS::Events::EventBus").items():
        deployment.values[key] = deployment.values[f"{key}.Name"] = deployment.resolve(bus["Name"])
    deployment.values |= state_machine_arns | secret_arns | _build_arns(deployment)
    _configure_buckets(deployment)
    _create_state_machines(deployment)
    return deployment
