"""The Celery application. PostgreSQL holds every claim and due time, so messages may be lost or repeated."""

import os
from urllib.parse import parse_qs, urlsplit

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolcrib.settings")


def _broker_url(redis_url: str) -> str:
    parts = urlsplit(redis_url)
    if parts.scheme != "unix":
        return redis_url
    return f"redis+socket://{parts.netloc}{parts.path}?virtual_host={parse_qs(parts.query).get('db', ['0'])[0]}"


# Without Django's fix-up, which closes connections around every task: tasks borrow theirs only when they need one.
app = Celery("toolcrib", fixups=[])
app.set_default()
app.conf.update(
    broker_url=_broker_url(settings.REDIS_URL),
    broker_transport_options={
        "ack_emulation": False,
        "socket_timeout": 2,
        "socket_connect_timeout": 1,
        "max_retries": 0,
    },
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue="toolcrib",
    task_ignore_result=True,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # No task is acknowledged late, so none is cancelled.
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    beat_scheduler="django_celery_beat.schedulers:DatabaseScheduler",
    result_expires=None,
)
app.autodiscover_tasks(lambda: settings.INSTALLED_APPS)
