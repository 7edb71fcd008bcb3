"""Measure `tellerline serve`: `python -m benchmarks.service`.

The first part alternates requests with library calls on the same bytes, in separate homes. In the
second, 50 clients deposit two checks each. Every request is first abandoned after a short timeout,
and then retried twice, so that retries meet requests that are still running.
"""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
from PIL import Image

import tellerline
from benchmarks.servers import SERVICE_TOKEN, describe_latencies, start_command
from tellerline.domain.settings import Settings
from tellerline.pipeline.context import open_home

_SPECIMEN = Path(__file__).parent.parent / "examples/specimen-handwritten.jpg"
_AS_OF = "2027-01-04"
_WARM_UP_COUNT, _PAIR_COUNT = 3, 60
_CLIENT_COUNT, _CHECKS_PER_CLIENT = 50, 2
_ABANDON_SECONDS = 0.5


def _build_upload(number: int) -> bytes:
    """Return the specimen as a JPEG file whose bytes are unique to `number`."""
    data = io.BytesIO()
    Image.open(_SPECIMEN).save(data, "JPEG", quality=90, comment=str(number))
    return data.getvalue()


def _create_client(url: str) -> httpx.Client:
    headers = {"Authorization": f"Bearer {SERVICE_TOKEN}"}
    limits = httpx.Limits(max_connections=None)
    return httpx.Client(base_url=url, headers=headers, limits=limits, trust_env=False)


def _post_check(client: httpx.Client, key: str, data: bytes, timeout: float = 600) -> str:
    """Return the item's id, after as many retries as the rate limit asks for."""
    while True:
        response = client.post(
            "/v1/items",
            files={"front": data},
            data={"as_of": _AS_OF, "reference": key},
            headers={"Idempotency-Key": key},
            timeout=timeout,
        )
        if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
            (result,) = response.raise_for_status().json()["results"]
            return str(result["id"])
        time.sleep(int(response.headers["Retry-After"]))


def measure_overhead(directory: Path) -> None:
    library_ms, request_ms = [], []
    with start_command(directory / "service", "serve") as url, _create_client(url) as client:
        for number in range(-_WARM_UP_COUNT, _PAIR_COUNT):
            data, start = _build_upload(number), time.perf_counter()
            tellerline.process(data, as_of=_AS_OF, home=directory / "library")
            library_end_time = time.perf_counter()
            _post_check(client, str(number), data)
            if number >= 0:
                library_ms.append(1000 * (library_end_time - start))
                request_ms.append(1000 * (time.perf_counter() - library_end_time))
    differences = [a - b for a, b in zip(request_ms, library_ms, strict=True)]
    print(f"library call: {describe_latencies(library_ms)}")
    print(f"warm request: {describe_latencies(request_ms)}")
    print(f"median difference of the pairs: {median(differences):.0f} ms")


def measure_concurrency(home: Path) -> None:
    keys = [str(number) for number in range(_CLIENT_COUNT * _CHECKS_PER_CLIENT)]
    with start_command(home, "serve") as url, _create_client(url) as client:

        def deposit_check(key: str) -> set[str]:
            data = _build_upload(int(key))
            with suppress(httpx.TimeoutException):
                _post_check(client, key, data, _ABANDON_SECONDS)
            return {_post_check(client, key, data) for _ in range(2)}

        start = time.perf_counter()
        with ThreadPoolExecutor(_CLIENT_COUNT) as executor:
            answered_ids = dict(zip(keys, executor.map(deposit_check, keys), strict=True))
        seconds = time.perf_counter() - start
    results = [record.result for record in open_home(Settings(home=home)).stores.items.scan()]
    recorded_ids = {key: {r.id for r in results if r.reference == key} for key in keys}
    print(
        f"{_CLIENT_COUNT} clients, {len(keys)} checks, {3 * len(keys)} requests, {seconds:.0f} s: "
        f"{sum(not answered_ids[key] <= recorded_ids[key] for key in keys)} lost, "
        f"{sum(len(ids) > 1 for ids in recorded_ids.values())} duplicated, "
        f"{sum(not result.processed for result in results)} failed, "
        f"{sum(result.decision == 'accept' for result in results)} accepted (all are one check)"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        measure_overhead(Path(temporary_directory))
        measure_concurrency(Path(temporary_directory, "concurrent"))
