"""A job's inputs and outputs, which may be local paths or s3:// URIs."""

from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

from tellerline.domain.errors import UsageError
from tellerline.registry.packages import Package

_S3_SCHEME = "s3://"


def _parse_s3_uri(location: str) -> tuple[str, str]:
    bucket, _, key = location.removeprefix(_S3_SCHEME).partition("/")
    return bucket, key.strip("/")


def fetch_input(location: str, temporary_directory: str) -> Path:
    """Return a local path for `location`, downloading the S3 object or prefix if it is one."""
    if not location.startswith(_S3_SCHEME):
        return Path(location)
    from tellerline.aws.clients import get_client
    from tellerline.storage.s3 import S3Store

    (bucket, key), s3 = _parse_s3_uri(location), get_client("s3")
    local_path = Path(mkdtemp(dir=temporary_directory)) / (PurePosixPath(key).name or bucket)
    keys = [
        object_key
        for object_key in S3Store(s3, bucket).list_keys(key)
        if object_key == key or not key or object_key.startswith(f"{key}/")
    ]
    if not keys:
        raise UsageError(f"There is nothing at {location}.")
    for object_key in (object_key for object_key in keys if not object_key.endswith("/")):
        path = local_path / object_key.removeprefix(key).lstrip("/")
        if not path.resolve().is_relative_to(local_path.parent.resolve()):
            raise UsageError(f"{location} has a key that leads out of its directory.")
        path.parent.mkdir(parents=True, exist_ok=True)
        s3.download_file(bucket, object_key, str(path))
    return local_path


def save_package(package: Package, location: str) -> None:
    if not location.startswith(_S3_SCHEME):
        return package.save(Path(location))
    from tellerline.aws.clients import get_client
    from tellerline.storage.s3 import S3Store

    bucket, key = _parse_s3_uri(location)
    for name, data in package.serialize_files().items():
        S3Store(get_client("s3"), bucket).write(f"{key}/{name}".lstrip("/"), data)
