"""The state of the log's integrity, and its exports."""

from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from audit import integrity, selectors, signing
from audit.access import Reader
from audit.downloads import attachment
from audit.exports import requests
from audit.pages import forms
from audit.pages.frame import for_reviewers, manages, page, slug_of
from audit.review import search, wording
from foundation.errors import NotFound

_HISTORY = (
    *("log.alarm", "log.cleared", "log.resumed", "log.keys_changed"),
    *("retention.changed", "payloads.erased", "payloads.expired"),
)


@for_reviewers
def state(request: HttpRequest, reader: Reader) -> HttpResponseBase:
    log = reader.log
    if request.method == "POST":
        integrity.ask_for_check(log.id)
        messages.success(request, "A full check starts within a few seconds. Reload to see its result.")
        return redirect(request.path)
    status, keys = selectors.status(log.id), "\n".join(map(str, signing.keys_of(log.id)))
    files = {"key": keys + "\n", "checkpoint": status.checkpoint}
    if (wanted := request.GET.get("download")) in files:
        return attachment([files[wanted].encode()], f"{slug_of(request)}-{wanted}.txt", "text/plain; charset=utf-8")
    history = selectors.described(selectors.of_type(selectors.events(reader), *_HISTORY)).order_by("-time")[:20]
    context = {"status": status, "keys": keys, "log": log, "told": wording.tell(log.id, history)}
    return page(request, reader, "integrity", "review-integrity", manages=manages(request, reader), **context)


@for_reviewers
def exports(request: HttpRequest, reader: Reader) -> HttpResponseBase:
    form = forms.NewExport(request.POST if request.method == "POST" else None)
    if form.is_valid():
        asked = form.cleaned_data
        since, until = search.bounds(asked["since"], asked["until"])
        made = requests.request_export(
            reader, format=asked["format"], payloads=asked["payloads"], since=since, until=until
        )
        requests.await_range(made)
        return redirect(request.path)
    shown = Paginator(reader.log.exports.order_by("-id"), 25).get_page(request.GET.get("page"))
    names = wording.Names(reader.log.id, [export.actor for export in shown])
    rows = [(export, names.actor(export.actor), (export.end or 0) - export.start) for export in shown]
    context = {"form": form, "shown": shown, "rows": rows, "schedules": reader.log.schedules.order_by("id")}
    return page(request, reader, "exports", "review-exports", manages=manages(request, reader), **context)


@for_reviewers
def export_file(request: HttpRequest, reader: Reader, export_id: UUID) -> HttpResponseBase:
    export = reader.log.exports.filter(pk=export_id).first()
    if export is None:
        raise NotFound("There is no such export.")
    return requests.download(reader, export)
