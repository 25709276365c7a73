"""The ASGI application."""

import gc
import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolcrib.settings")
django.setup()

from toolcrib import celery  # noqa: E402, F401  Admission sends its messages through this app.
from toolcrib.front import Front  # noqa: E402

application = Front()
gc.freeze()
