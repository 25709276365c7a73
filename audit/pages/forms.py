"""The review's filters."""

from datetime import date, timedelta
from itertools import groupby
from typing import Any
from uuid import UUID

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils import timezone

from audit import recording
from audit.access import access
from audit.models import Format, Payloads
from audit.review.wording import catalogue


def _day(label: str) -> forms.DateField:
    limits = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 12, 31))]
    return forms.DateField(label=label, required=False, validators=limits, widget=forms.DateInput({"type": "date"}))


class Period(forms.Form):
    since = _day("From")
    until = _day("To")

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, label_suffix="")

    def clean(self) -> dict[str, Any]:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "The period can't end before it starts.")
        return self.cleaned_data


class ReportPeriod(Period):
    """By default, the last 90 days."""

    def __init__(self, data: Any, *, on_a_date: bool) -> None:
        super().__init__({"since": data.get("since"), "until": data.get("until") or timezone.now().date()})
        if on_a_date:
            del self.fields["since"]
            self.fields["until"].label = "At the end of"
        if self.is_valid() and not self.cleaned_data.get("since"):
            since = self.cleaned_data["since"] = self.cleaned_data["until"] - timedelta(days=89)
            self.data = {**self.data, "since": since}


class Search(Period):
    text = forms.CharField(label="Text or id", required=False, max_length=200, widget=forms.SearchInput)
    type = forms.ChoiceField(required=False)
    actor = forms.CharField(label="By", required=False, max_length=100, widget=forms.Select)
    before = forms.UUIDField(required=False, widget=forms.HiddenInput)
    field_order = ["text", "type", "actor"]

    def __init__(self, data: Any, log_id: UUID) -> None:
        super().__init__(data)
        areas = groupby(sorted(catalogue()), key=lambda name: name.partition(".")[0])
        types: Any = self.fields["type"]
        types.choices = [("", "Any"), *((area, [(name, name) for name in names]) for area, names in areas)]
        actors = {"": "Anyone", recording.SYSTEM: "Toolcrib", **access().names(log_id)}
        actors.setdefault(data.get("actor", ""), data.get("actor", ""))
        self.fields["actor"].widget.choices = list(actors.items())


class NewExport(Period):
    format = forms.ChoiceField(choices=Format.choices)
    payloads = forms.ChoiceField(label="Contents", choices=Payloads.choices, initial=Payloads.DETAILS)


class SignOff(forms.Form):
    note = forms.CharField(
        label="Note for the record",
        label_suffix="",
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 2}),
    )
