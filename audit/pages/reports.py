"""Reports, on the page, in print and as CSV."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase

from audit.access import Reader
from audit.catalogue import log as events
from audit.downloads import attachment
from audit.pages import forms
from audit.pages.frame import for_reviewers, page, slug_of
from audit.review.reports import REPORTS
from audit.review.tables import CallLink, Row, Scope, Table
from audit.spreadsheets import as_csv
from foundation.errors import NotFound

ROWS = 100
PRINTED_ROWS = 5_000


@for_reviewers
def reports(request: HttpRequest, reader: Reader) -> HttpResponseBase:
    return page(request, reader, "reports", "review-reports", reports=REPORTS.values())


@for_reviewers
def report(request: HttpRequest, reader: Reader, name: str) -> HttpResponseBase:
    if name not in REPORTS:
        raise NotFound("There is no such report.")
    chosen = REPORTS[name]
    form = forms.ReportPeriod(request.GET, on_a_date=chosen.on_a_date)
    context: dict[str, Any] = {"report": chosen, "form": form}
    if form.is_valid():
        table = Table(chosen, Scope.latest(reader.log.id, **form.cleaned_data))
        pages = Paginator(table, PRINTED_ROWS if "all" in request.GET else ROWS)
        statement = table.statement(slug_of(request), pages.count)
        if "csv" in request.GET:
            return _download(reader, table, pages.count, statement)
        shown = pages.get_page(request.GET.get("page"))
        rows = [list(map(_cell, row)) for row in shown]
        columns = list(zip(chosen.columns, rows[0], strict=True)) if rows else []
        context |= {"statement": statement, "shown": shown, "rows": rows, "columns": columns}
    return page(request, reader, "report", "review-reports", **context)


def _text(value: Any) -> Any:
    return f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else value


def _cell(value: Any) -> dict[str, Any]:
    style = "number" if isinstance(value, int) else "time" if isinstance(value, datetime) else ""
    text = f"{value:,}" if isinstance(value, int) else str(_text(value) or "")
    return {"text": text, "style": style, "call": value.call if isinstance(value, CallLink) else None}


def _download(reader: Reader, table: Table, count: int, statement: list[tuple[str, str]]) -> HttpResponseBase:
    scope, chosen = table.scope, table.report

    def rows() -> Iterator[Row]:
        yield chosen.columns
        for row in table.every_row():
            yield [str(value) if isinstance(value, CallLink) else _text(value) for value in row]
        # After the rows, so that the first line is the header.
        yield from ((), ("Report", chosen.title), *statement)

    data = {"report": chosen.slug, "since": scope.since, "until": scope.until, "rows": count, "size": scope.head.size}
    with transaction.atomic():
        reader.record(events.REPORT_DOWNLOADED, data=data)
    return attachment(as_csv(rows()), f"{chosen.slug}-{scope.until}.csv", "text/csv; charset=utf-8")
