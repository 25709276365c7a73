"""Messages to the outside world. Each is stored with the change that causes it, and sent at least once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Semaphore
from typing import Any, Generic, TypeVar

from django.db import models, transaction
from django.utils import timezone

from foundation.database import borrowed
from foundation.models import Record

MAX_ATTEMPTS = 12
_SENDERS = 8
_LEASE = timedelta(minutes=2)


CONCLUDED = models.Q(sent_at__isnull=False) | ~models.Q(error="")
"""Messages with an attempt that has ended."""


class Outgoing(Record):
    due_at = models.DateTimeField(null=True, default=timezone.now, help_text="Empty once sent or given up.")
    attempts = models.PositiveSmallIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    error = models.CharField(max_length=300, blank=True, help_text="Why the last attempt failed.")

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="%(class)s_due")]


M = TypeVar("M", bound=Outgoing)


class Undelivered(Exception):
    """The message says why, and holds no secret."""


class Courier(Generic[M]):
    """`prepare` reads what a message needs from the database. What it returns sends it, holding no connection.

    If it returns None, the message is no longer wanted, and is deleted.
    """

    def __init__(self, model: type[M], prepare: Callable[[M], Callable[[], None] | None]) -> None:
        self._messages: Any = model._default_manager
        self._prepare = prepare
        self._threads = ThreadPoolExecutor(_SENDERS, thread_name_prefix="courier")
        self._idle = Semaphore(_SENDERS)

    def send_due(self) -> None:
        while True:
            with self._idle, transaction.atomic():
                due = self._messages.filter(due_at__lte=timezone.now()).order_by("due_at")
                message = due.select_for_update(skip_locked=True).first()
                if message is None:
                    return
                message.attempts += 1
                message.due_at = timezone.now() + _LEASE if message.attempts < MAX_ATTEMPTS else None
                message.save(update_fields=["attempts", "due_at"])
            self._idle.acquire()
            self._threads.submit(self._send, message).add_done_callback(self._done)

    def _done(self, future: Any) -> None:
        self._idle.release()
        future.result()  # Raising here logs the fault. The message is tried again when its lease ends.

    def _send(self, message: M) -> None:
        try:
            with borrowed():
                send = self._prepare(message)
                if send is None:
                    message.delete()
                    return
            send()
            message.sent_at, message.due_at, message.error = timezone.now(), None, ""
        except Undelivered as error:
            message.error = str(error)[:300]
            if message.due_at:
                message.due_at = timezone.now() + timedelta(seconds=min(3 ** (message.attempts - 1), 6 * 3600))
        with borrowed():
            message.save(update_fields=["sent_at", "due_at", "error"])
