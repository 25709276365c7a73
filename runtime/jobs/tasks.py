"""This app's Celery tasks."""

from celery import shared_task

from runtime.jobs import polling


@shared_task(name=polling.TASK)
def poll_job(call_id: str) -> None:
    polling.poll(call_id)
