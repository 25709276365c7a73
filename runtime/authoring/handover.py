"""Having a worker build an upload while the web process waits.

The files travel beside the task's message, under a key that expires, so a large upload never sits in the queue.
"""

import json
import logging
import secrets
import threading
import time
from dataclasses import asdict, replace
from typing import Any, cast

from kombu.exceptions import OperationalError
from redis import RedisError

from foundation import broker, messages
from foundation.errors import Fault, Overloaded, Refusal
from registry import builtins
from registry.formats.folder import Folder
from registry.formats.problems import InvalidPackage
from registry.manifest import Content, Manifest
from runtime.authoring.building import Validated, build
from runtime.calls import readiness
from runtime.sandbox.types import Problem

TASK = "authoring.build"
PATIENCE_SECONDS = 180
"""A runtime's first use on a machine compiles it."""

_MAX_WAITING = 8
_QUEUE_SECONDS = 10
_ABOUT = b"/"
"""The field that holds everything but the files. No file has this path."""

_places = threading.BoundedSemaphore(_MAX_WAITING)
logger = logging.getLogger(__name__)


class NoWorker(Refusal):
    status = 503
    code = "service_unavailable"

    def __init__(self, reason: str) -> None:
        super().__init__(f"Only a worker can check a package, and nothing was saved. {reason}", retry_after=5)


def build_in_worker(folder: Folder) -> Validated:
    if not _places.acquire(timeout=_QUEUE_SECONDS):
        raise Overloaded("Too many packages are being checked. Try again shortly.", retry_after=5)
    try:
        fields = _exchange(folder)
    except (OperationalError, RedisError, OSError):
        raise NoWorker("The broker can't be reached.") from None
    finally:
        _places.release()
    answer = json.loads(fields.pop(_ABOUT))
    if "problems" in answer:
        raise InvalidPackage((Problem(**problem) for problem in answer["problems"]), answer["unlisted"])
    if "refusal" in answer:
        refusal = Refusal(**answer["refusal"])
        refusal.status = answer["status"]
        raise refusal
    files = folder.files | {path.decode(): data for path, data in fields.items()}
    content = Content(Manifest.from_json(answer["manifest"]), {path: files[path] for path in answer["paths"]})
    return Validated(answer["kind"], content)


def _exchange(folder: Folder) -> dict[bytes, bytes]:
    if reason := readiness.obstacle():
        raise NoWorker(reason)
    key, client = f"toolcrib.upload.{secrets.token_hex(16)}", broker.client()
    _put(key, folder.files, asdict(replace(folder, files={})))
    try:
        messages.send(TASK, [key])
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not client.blpop([f"{key}.done"], timeout=1):
            if reason := readiness.obstacle():
                raise NoWorker(reason)
            if time.monotonic() > deadline or not client.exists(key):
                raise NoWorker("No worker answered. Try again.")
        if not (fields := _get(f"{key}.answer")):
            raise NoWorker("The worker's answer was lost. Try again.")
        return fields
    finally:
        client.unlink(key, f"{key}.answer")


def answer(key: str) -> None:
    """The worker's side. It sends back only the files that building changed."""
    if not (fields := _get(key)):
        return
    about = json.loads(fields.pop(_ABOUT))
    files = {path.decode(): data for path, data in fields.items()}
    folder = Folder(**about | {"files": files, "problems": [Problem(**problem) for problem in about["problems"]]})
    changed: dict[str, bytes] = {}
    said: dict[str, object]
    try:
        built = build(folder, builtins.declared())
        said = {"kind": built.kind, "manifest": built.content.manifest.to_json(), "paths": sorted(built.content.files)}
        changed = {path: data for path, data in built.content.files.items() if files.get(path) != data}
    except InvalidPackage as invalid:
        said = {"problems": invalid.extra["problems"], "unlisted": invalid.unlisted}
    except Exception as error:
        if not isinstance(error, Refusal):
            logger.exception("Building a package failed")
        refusal = error if isinstance(error, Refusal) else Fault()
        said = {"refusal": refusal.as_json(), "status": refusal.status}
    _put(f"{key}.answer", changed, said)
    with broker.client().pipeline() as pipeline:
        pipeline.rpush(f"{key}.done", 1)
        pipeline.expire(f"{key}.done", PATIENCE_SECONDS)
        pipeline.execute()


def _put(key: str, files: dict[str, bytes], about: dict[str, object]) -> None:
    fields: dict[Any, Any] = {_ABOUT: json.dumps(about), **files}
    with broker.client().pipeline() as pipeline:
        pipeline.hset(key, mapping=fields)
        pipeline.expire(key, PATIENCE_SECONDS + _QUEUE_SECONDS)
        pipeline.execute()


def _get(key: str) -> dict[bytes, bytes]:
    return cast(dict[bytes, bytes], broker.client().hgetall(key))
