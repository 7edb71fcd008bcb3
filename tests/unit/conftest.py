"""Fixtures that run a test on both the local and the AWS storage back end."""

import boto3
import pytest
from moto import mock_aws

from infra.sandbox.deployment import load_template
from tellerline.storage.directory import DirectoryStore
from tellerline.storage.dynamodb import DynamoRowStore
from tellerline.storage.s3 import S3Store
from tellerline.storage.sqlite import SqliteRowStore


@pytest.fixture(params=["directory", "s3"])
def objects(request, tmp_path):
    """An empty object store: a directory, or a mocked S3 bucket."""
    if request.param == "directory":
        yield DirectoryStore(tmp_path)
        return
    with mock_aws():
        boto3.client("s3").create_bucket(Bucket="files")
        boto3.client("s3").put_bucket_versioning(
            Bucket="files", VersioningConfiguration={"Status": "Enabled"}
        )
        yield S3Store(boto3.client("s3"), "files")


@pytest.fixture(params=["sqlite", "dynamodb"])
def rows(request, tmp_path):
    """An empty row store: SQLite, or mocked DynamoDB tables."""
    if request.param == "sqlite":
        yield SqliteRowStore(tmp_path / "ledger")
        return
    with mock_aws():
        client = boto3.client("dynamodb")
        for name in ("LedgerTable", "IndexTable"):
            table = load_template()["Resources"][name]["Properties"]
            keys = ("KeySchema", "AttributeDefinitions", "BillingMode")
            client.create_table(TableName=name, **{key: table[key] for key in keys})
        yield DynamoRowStore(client, "LedgerTable", "IndexTable")
