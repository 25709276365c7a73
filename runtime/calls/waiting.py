"""Waiting for calls on the event loop. A waiter holds no thread and no database connection."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import redis.asyncio
from django.conf import settings

from foundation import tracing
from foundation.database import in_thread
from foundation.errors import DatabaseDown
from foundation.ids import parse_id
from runtime.calls import admission, backlog, replies, selectors
from runtime.calls.models import Call
from runtime.calls.reports import Report
from runtime.calls.services.calls import record_reading
from runtime.calls.states import WAITING_ON_PEOPLE
from workspaces import credentials
from workspaces import selectors as workspace_selectors
from workspaces.actors import Actor

DEFAULT_WAIT = 45
MAX_WAIT = 300
_PREVIEW_WAIT = 10
_LOOK_EVERY = 1.0

logger = logging.getLogger(__name__)


class _Waiter:
    def __init__(self) -> None:
        self.since = time.monotonic()
        self.known: Report | None = None
        self.news: asyncio.Queue[bytes] = asyncio.Queue()

    async def until_settled(self, report: Report, seconds: float) -> Report:
        """The call once it has ended or has a new question for people, or as it is when the time is up."""
        asked = (report.approval_id, report.input_id)
        try:
            async with asyncio.timeout(seconds):
                while report.open and not (
                    report.status in WAITING_ON_PEOPLE and (report.approval_id, report.input_id) != asked
                ):
                    self.known = report
                    message = await self.news.get()
                    with suppress(DatabaseDown):  # The call was accepted, and its outcome will come.
                        report = (
                            Report.from_bytes(message) if message else await in_thread(selectors.report_of, report.id)
                        )
        except TimeoutError:
            with suppress(DatabaseDown):  # No message tells that a call has started.
                return await in_thread(selectors.report_of, report.id)
        return report


_waiters: defaultdict[str, set[_Waiter]] = defaultdict(set)


@contextmanager
def _watching(call_id: str) -> Iterator[_Waiter]:
    waiter = _Waiter()
    _waiters[call_id].add(waiter)
    try:
        yield waiter
    finally:
        _waiters[call_id].discard(waiter)
        if not _waiters[call_id]:
            del _waiters[call_id]


async def call(submission: admission.Submission, seconds: float = DEFAULT_WAIT) -> Report:
    """Admit a call, and wait until it ends or needs a person."""
    with _watching(submission.id) as waiter:
        await tracing.submitting(submission.id)
        admitted = await admission.admit(submission)
        report = admitted.report
        tracing.admitted(report.id)
        if admitted.preview_id and seconds:  # So that the approval is complete by the time that anyone hears of it.
            await _until_ended(admitted.preview_id, min(seconds, _PREVIEW_WAIT))
        if admitted.durable or report.status in WAITING_ON_PEOPLE or not report.open or not seconds:
            return report
        if report.id == submission.id:
            return await waiter.until_settled(report, seconds)
    return await fetch(submission.token, submission.workspace, report.id, seconds)


async def _until_ended(call_id: str, seconds: float) -> None:
    with _watching(call_id) as waiter, suppress(DatabaseDown):
        await waiter.until_settled(await in_thread(selectors.report_of, call_id), seconds)


async def fetch(token: str, workspace: str | None, call_id: str, seconds: float) -> Report:
    """A call that the token's holder may see, after waiting up to `seconds` for it to end."""
    with _watching(call_id.lower()) as waiter:
        report, is_own = await in_thread(_visible_report, token, workspace, call_id)
        if not (seconds and report.open):
            return report
        report = await waiter.until_settled(report, seconds)
    return report if is_own else (await in_thread(_visible_report, token, workspace, call_id))[0]


def _visible_report(secret: str, slug: str | None, call_id: str) -> tuple[Report, bool]:
    """With whether the call is the reader's own. If it is not, the reading is recorded."""
    token = credentials.valid_token(secret)
    actor = Actor.holding(token)
    workspace = workspace_selectors.workspace(actor, slug or token.workspace.slug)
    call = selectors.one(parse_id(call_id, "call"), selectors.calls(actor).filter(workspace=workspace))
    record_reading(call, actor=actor)
    return selectors.report(call), actor.person is None or actor.person.id == call.person_id


async def _listen() -> None:
    while True:
        try:
            async with (
                redis.asyncio.from_url(settings.REDIS_URL, socket_timeout=None) as client,
                client.pubsub() as channel,
            ):
                await channel.subscribe(replies.CHANNEL)
                async for message in channel.listen():
                    if message["type"] == "message":
                        data = message["data"]
                        for waiter in _waiters.get(data[: replies.ID_LENGTH].decode(), ()):
                            waiter.news.put_nowait(data[replies.ID_LENGTH :])
        except (redis.RedisError, OSError) as error:
            logger.warning("The broker can't be reached, so callers learn of outcomes late: %s", error)
            await asyncio.sleep(0.5)


def _statuses(call_ids: list[str]) -> dict[str, str]:
    return {str(pk): status for pk, status in Call.objects.filter(pk__in=call_ids).values_list("pk", "status")}


async def _look_at_rows() -> None:
    """One query for everyone who has waited a while, in case a message was lost."""
    while True:
        await asyncio.sleep(_LOOK_EVERY)
        cutoff = time.monotonic() - _LOOK_EVERY
        slow = [
            (each, each.known) for group in _waiters.values() for each in group if each.known and each.since < cutoff
        ]
        if slow:
            with suppress(DatabaseDown):
                statuses = await in_thread(_statuses, [known.id for _, known in slow])
                for waiter, known in slow:
                    if statuses.get(known.id) != known.status:
                        waiter.news.put_nowait(b"")


async def _measure_backlog() -> None:
    while True:
        with suppress(DatabaseDown):
            await in_thread(backlog.measure)
        await asyncio.sleep(_LOOK_EVERY)


@asynccontextmanager
async def listening() -> AsyncIterator[None]:
    """Held open for the life of a web process."""
    tasks = [asyncio.create_task(upkeep()) for upkeep in (_listen, _look_at_rows, _measure_backlog)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
