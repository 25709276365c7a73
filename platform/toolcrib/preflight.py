"""Refusing to start on settings that would fail later, in the middle of someone's call."""

import re

from django.conf import settings

from foundation.errors import Refusal
from runtime.sandbox import settings as sandbox_settings
from toolcrib.home import Home

_KEY = re.compile(r"[A-Za-z0-9_+/-]{43}=?")


def check_sandbox() -> None:
    try:
        sandbox_settings.validate()
    except sandbox_settings.BadSetting as error:
        raise Refusal(str(error)) from None


def check_not_restoring(home: Home) -> None:
    if home.restoring.exists():
        raise Refusal(f"A restore into {home.path} did not finish. Run `toolcrib restore` again.")


def check() -> None:
    check_sandbox()
    check_not_restoring(Home(settings.HOME_DIR))
    if not settings.REDIS_URL.startswith(("redis://", "rediss://", "unix://")):
        raise Refusal("REDIS_URL must start with redis://, rediss:// or unix://, for Valkey too.")
    for name in ("TOOLCRIB_SECRET_KEY", "TOOLCRIB_ENCRYPTION_KEYS", "TOOLCRIB_SIGNING_KEYS"):
        value = settings.ENV.str(name, "")
        if not value.strip():
            raise Refusal(
                f"{name} is not set, here or in {Home(settings.HOME_DIR).keys}. Every machine needs the same keys: "
                "`toolcrib keys` prints a set for a new deployment, and `toolcrib up` makes its own."
            )
        if name.endswith("KEYS") and not all(_KEY.fullmatch(key.strip()) for key in value.split(",")):
            raise Refusal(f"{name} must list keys of 32 bytes in URL-safe base64, separated by commas.")
