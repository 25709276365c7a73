"""Places outside the database: a folder, or a bucket of S3-compatible storage."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

PART_BYTES = 16 * 2**20


class StoreFailed(Exception):
    """The place could not be read, which says nothing of what it holds."""


class Store(Protocol):
    def open(self, name: str) -> IO[bytes] | None:
        """None if there is no such file."""

    def put(self, name: str, file: IO[bytes], *, replace: bool = False) -> None:
        """The file appears whole or not at all. Without `replace`, it fails if the name is taken."""

    def names(self) -> Iterator[str]:
        """The files at the top."""


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def open(self, name: str) -> IO[bytes] | None:
        try:
            return (self._path / name).open("rb")
        except FileNotFoundError:
            return None

    def put(self, name: str, file: IO[bytes], *, replace: bool = False) -> None:
        with self.writing(name, replace=replace) as written:
            shutil.copyfileobj(file, written)

    @contextmanager
    def writing(self, name: str, *, replace: bool = False) -> Iterator[IO[bytes]]:
        target = self._path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(prefix=".", dir=target.parent)
        try:
            with os.fdopen(handle, "wb") as written:
                yield written
                written.flush()
                os.fsync(handle)
            (os.replace if replace else os.link)(draft, target)
        finally:
            Path(draft).unlink(missing_ok=True)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def names(self) -> Iterator[str]:
        return (path.name for path in self._path.glob("[!.]*") if path.is_file())


class Bucket:
    def __init__(self, address: str) -> None:
        import boto3
        from botocore.config import Config

        parts = urlsplit(address)
        options = dict(parse_qsl(parts.query))
        if unknown := options.keys() - {"endpoint", "region"}:
            raise ImproperlyConfigured(f"An s3:// address takes endpoint and region, and not {sorted(unknown)}.")
        self._bucket, self._prefix = parts.hostname, f"{unquote(parts.path).strip('/')}/".lstrip("/")
        self._client: Any = boto3.Session().client(
            "s3",
            endpoint_url=options.get("endpoint"),
            region_name=options.get("region"),
            aws_access_key_id=parts.username and unquote(parts.username),
            aws_secret_access_key=parts.password and unquote(parts.password),
            config=Config(connect_timeout=5, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 2}),
        )

    def open(self, name: str) -> IO[bytes] | None:
        try:
            body: IO[bytes] = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"]
        except self._client.exceptions.NoSuchKey:
            return None
        return body

    def put(self, name: str, file: IO[bytes], *, replace: bool = False) -> None:
        client, place = self._client, {"Bucket": self._bucket, "Key": self._prefix + name}
        condition = {} if replace else {"IfNoneMatch": "*"}
        block = file.read(PART_BYTES)
        if len(block) < PART_BYTES:
            client.put_object(**place, **condition, Body=block)
            return
        # boto3's own multipart upload can't be made conditional.
        place["UploadId"] = client.create_multipart_upload(**place, ChecksumAlgorithm="CRC32")["UploadId"]
        parts: list[dict[str, Any]] = []
        try:
            while block:
                number = len(parts) + 1
                sent = client.upload_part(**place, PartNumber=number, Body=block, ChecksumAlgorithm="CRC32")
                parts.append({"PartNumber": number} | {k: sent[k] for k in ("ETag", "ChecksumCRC32") if k in sent})
                block = file.read(PART_BYTES)
            client.complete_multipart_upload(**place, **condition, MultipartUpload={"Parts": parts})
        except Exception:
            client.abort_multipart_upload(**place)
            raise

    def names(self) -> Iterator[str]:
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix, Delimiter="/"):
            yield from (entry["Key"].removeprefix(self._prefix) for entry in page.get("Contents", []))


@cache
def store_at(address: str) -> Store:
    if address.startswith("s3://"):
        return Bucket(address)
    if not Path(address).is_absolute():
        raise ImproperlyConfigured("A place for checkpoints or exports is an absolute path or an s3:// address.")
    return Folder(Path(address))
