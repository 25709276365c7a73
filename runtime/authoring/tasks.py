"""This app's Celery tasks."""

from celery import shared_task

from runtime.authoring import handover


@shared_task(name=handover.TASK)
def build_upload(key: str) -> None:
    handover.answer(key)
