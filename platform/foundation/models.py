"""What every table has in common."""

from typing import Any

from django.db import models
from django.utils import timezone

from foundation.ids import new_id

UNCHECKED: dict[str, Any] = {
    "on_delete": models.DO_NOTHING,
    "db_constraint": False,
    "db_index": False,
    "related_name": "+",
}
"""For a key to a row that is never deleted. A constraint would make concurrent writers lock that row."""


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True
