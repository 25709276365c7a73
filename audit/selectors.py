"""Reading the log."""

from django.db.models import QuerySet

from audit.access import Reader
from audit.models import Event


def events(reader: Reader) -> QuerySet[Event]:
    return Event.objects.filter(log=reader.log)
