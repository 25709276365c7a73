"""The log's settings."""

from django.conf import settings

SIGNING_KEYS: list[str] = settings.ENV.list("TOOLCRIB_SIGNING_KEYS", default=[])
CHECKPOINT_STORE: str = settings.ENV.str("TOOLCRIB_CHECKPOINT_STORE", str(settings.HOME_DIR / "checkpoints"))
CHECK_SECONDS: int = settings.ENV.int("TOOLCRIB_CHECK_SECONDS", 3600)

_destinations = settings.ENV.list("TOOLCRIB_EXPORT_DESTINATIONS", default=[f"home={settings.HOME_DIR / 'exports'}"])
DESTINATIONS = {name.strip(): place.strip() for name, _, place in (entry.partition("=") for entry in _destinations)}
