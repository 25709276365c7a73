"""The ASGI application."""

import gc
import os

import django
from django.apps import apps

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolcrib.settings")
if not apps.ready:
    django.setup()

from toolcrib import celery  # noqa: F401  Admission sends its messages through this app.
from toolcrib.front import Front
from toolcrib.requests import Identified

application = Identified(Front())
gc.freeze()
