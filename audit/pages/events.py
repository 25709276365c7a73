"""Searching events, one event, and a call's story."""

import json
from contextlib import suppress
from typing import Any
from uuid import UUID

import orjson
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from audit import receipts, selectors
from audit.access import Reader
from audit.downloads import attachment
from audit.models import Event
from audit.pages import forms
from audit.pages.frame import for_reviewers, page, slug_of
from audit.review import search, wording
from audit.verify.receipt import summarize
from foundation.errors import NotFound

SHOWN_STEPS = 200


@for_reviewers
def events(request: HttpRequest, reader: Reader) -> HttpResponseBase:
    form, found = forms.Search(request.GET, reader.log.id), search.Found([], None)
    if form.is_valid():
        with suppress(ValueError):
            wanted, everything = UUID(form.cleaned_data["text"]), selectors.events(reader)
            if everything.filter(call=wanted, type="call.requested").values_list("id"):
                return redirect("review-call", slug_of(request), wanted)
            if everything.filter(pk=wanted).exists():
                return redirect("review-event", slug_of(request), wanted)
        found = search.search(reader, **form.cleaned_data)
    told = wording.tell(reader.log.id, found.events)
    context = {"form": form, "told": told, "older": found.older, "window": search.WINDOW}
    return page(request, reader, "events", "review", partly=len(told) < search.PAGE, **context)


def _steps(request: HttpRequest, reader: Reader, found: list[Event]) -> list[dict[str, Any]]:
    """Content is shown only in answer to the reader's own POST, since reading it is recorded in their name."""
    payloads = receipts.read_payloads(reader, found, "page") if request.method == "POST" else None
    steps = []
    for told in wording.tell(reader.log.id, found):
        step: dict[str, Any] = {"told": told}
        if payloads is not None and "content_hash" in told.event.parsed:
            text = getattr(payloads.get(told.event.id), "content", "")
            step |= {"shown": True, "content": json.loads(text)} if text else {"removed": True}
        steps.append(step)
    return steps


@for_reviewers
def event(request: HttpRequest, reader: Reader, event_id: UUID) -> HttpResponseBase:
    found = selectors.described(selectors.events(reader)).filter(pk=event_id).first()
    if found is None:
        raise NotFound("There is no such event.")
    [step] = _steps(request, reader, [found])
    return page(request, reader, "event", "review", step=step, event=found, has_content="content_hash" in found.parsed)


@for_reviewers
def call(request: HttpRequest, reader: Reader, call_id: UUID) -> HttpResponseBase:
    found = receipts.story(reader, call_id)
    summary = summarize(str(call_id), [one.parsed for one in found])
    skipped = max(0, len(found) - SHOWN_STEPS)  # A long job is mostly polls.
    del found[SHOWN_STEPS // 2 : SHOWN_STEPS // 2 + skipped]
    steps = _steps(request, reader, found)
    names = steps[0]["told"].names
    facts = {
        "Tool": f"{summary['tool']} {summary['version'] or ''}",
        "Caller": names(summary["caller"]),
        "Responsible": names(summary["person"]),
        "Decisions": "; ".join(f"{made['decision']}, by {names(made['by'])}" for made in summary["decisions"]),
        "Hosts": ", ".join(sorted({made["host"] for made in summary["requests"] if not made.get("refused")})),
        "Code": summary["digest"] or "Built in",
    }
    context = {"steps": steps, "summary": summary, "facts": facts, "skipped": skipped, "call_id": call_id}
    return page(request, reader, "call", "review", **context)


@for_reviewers
def receipt(request: HttpRequest, reader: Reader, call_id: UUID) -> HttpResponseBase:
    made = orjson.dumps(receipts.make_receipt(reader, call_id), option=orjson.OPT_INDENT_2)
    return attachment([made], f"receipt-{call_id}.json", "application/json")
