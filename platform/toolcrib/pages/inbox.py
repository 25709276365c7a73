"""The approvals inbox: requests that wait on people, and the page on which one is decided or answered."""

from base64 import b64decode
from contextlib import suppress
from io import BytesIO
from typing import Any
from uuid import UUID
from zipfile import ZipFile

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from foundation.errors import NotFound, Refusal
from foundation.readable import revealed
from foundation.stored import parsed
from runtime.approvals import rules, selectors
from runtime.approvals.models import Request, RequestKind, RequestStatus, Verdict
from runtime.approvals.prompts import MAX_ANSWER_LENGTH, Prompt
from runtime.approvals.services import requests
from runtime.authoring.selectors.proposals import proposal
from toolcrib.pages.base import Text, Visit, page

PAGE_SIZE = 30
_GIST_CHARACTERS = 4000


def _visible(visit: Visit) -> QuerySet[Request]:
    return selectors.requests(visit.person).filter(workspace=visit.workspace)


def _if_short(text: str | None) -> Any:
    return parsed(text) if text and len(text) < _GIST_CHARACTERS else None


@page
def listing(visit: Visit) -> HttpResponse:
    settled = visit.request.GET.get("show") == "settled"
    found = _visible(visit)
    found = found.exclude(status=RequestStatus.PENDING) if settled else found.filter(status=RequestStatus.PENDING)
    order = ["-pk"] if settled else ["expires_at", "pk"]
    ids = Paginator(found.order_by(*order).values_list("pk", flat=True), PAGE_SIZE)
    shown = ids.get_page(visit.request.GET.get("page"))
    rows: Any = Request.objects.filter(pk__in=list(shown)).select_related("subject__agent", "person", "tool")
    rows = rows.order_by(*order).annotate(
        arguments=Left("arguments_event__payload__content", _GIST_CHARACTERS),
        prompt=Left("prompt_event__payload__content", _GIST_CHARACTERS),
    )
    entries = [{"asked": row, "arguments": _if_short(row.arguments), "prompt": _if_short(row.prompt)} for row in rows]
    return visit.render("approvals/inbox.html", entries=entries, page=shown, settled=settled)


class DecisionForm(forms.Form):
    reason = Text(
        required=False, max_length=requests.MAX_REASON_LENGTH, help_text="Optional. It goes into the audit log."
    )

    def submit(self, visit: Visit, asked: Request) -> str:
        decision = visit.posted.get("decision")
        if decision not in Verdict.values:
            raise Refusal("Choose Approve or Reject.")
        decided = requests.decide(asked, decision, reason=self.cleaned_data["reason"].strip(), actor=visit.actor)
        if decided.status == RequestStatus.PENDING:
            return "Your approval is recorded. The request waits for more."
        return f"You {decided.status} the request."


class AnswerForm(forms.Form):
    """Choices are posted by position: a browser would alter an id that has a line break in it."""

    def __init__(self, data: Any, prompt: Prompt) -> None:
        super().__init__(data, label_suffix="")
        self.offered = prompt.input.choices
        choices = [(str(place), revealed(choice.label or choice.id)) for place, choice in enumerate(self.offered)]
        match prompt.input.kind:
            case RequestKind.FREE_TEXT:
                self.fields["text"] = Text(label="Your answer", rows=5, max_length=MAX_ANSWER_LENGTH)
                self.fields["text"].widget.attrs["placeholder"] = prompt.input.placeholder
            case RequestKind.SINGLE_CHOICE:
                self.fields["choice"] = forms.ChoiceField(label="Choose one", choices=choices, widget=forms.RadioSelect)
            case RequestKind.MULTI_CHOICE:
                self.fields["choices"] = forms.MultipleChoiceField(
                    label="Choose any", choices=choices, widget=forms.CheckboxSelectMultiple, required=False
                )

    def submit(self, visit: Visit, asked: Request) -> str:
        given = dict(self.cleaned_data)
        if "choice" in given:
            given["choice"] = self.offered[int(given["choice"])].id
        if "choices" in given:
            given["choices"] = [self.offered[int(place)].id for place in given["choices"]]
        requests.answer(asked, given, actor=visit.actor)
        return "Your answer was sent."


def _in_full(visit: Visit, request_id: UUID) -> Any:
    asked = selectors.in_full(_visible(visit)).filter(pk=request_id).first()
    if asked is None:
        raise NotFound("There is no such request, or it is not yours to see.")
    return asked


def _lacks_approvers(asked: Any) -> bool:
    if asked.status != RequestStatus.PENDING or asked.kind != RequestKind.APPROVAL:
        return False
    rule = rules.rule_for(asked.workspace_id, asked.tool_id)
    return rules.possible_approvers(asked, rule).count() < rule.quorum


def _standing(visit: Visit, asked: Any) -> dict[str, Any]:
    """Which buttons to offer, and why not the others. The services decide again."""
    if asked.status != RequestStatus.PENDING or asked.expires_at <= timezone.now():
        return {"why_not": "This request no longer waits on anyone."}
    rule = rules.rule_for(asked.workspace_id, asked.tool_id)
    responds = rules.may_respond(visit.person, asked, rule)
    if any(made.person_id == visit.person.id for made in asked.decisions.all()):
        return {"why_not": "You have approved this. It waits for more approvers."}
    if responds and asked.previewing:
        return {"may_reject": True, "why_not": "The preview is still being made. You can approve once it is here."}
    if responds:
        return {"may_reject": True, "may_respond": True}
    if rules.may_decide(visit.person, asked.tool, rule):
        return {"may_reject": True, "why_not": "You had a hand in this call, and it needs an independent approver."}
    return {"why_not": "This waits on the approvers of this tool, and you are not among them."}


@page
def detail(visit: Visit, request_id: UUID) -> HttpResponse:
    asked = _in_full(visit, request_id)
    prompt = Prompt.parse(asked.prompt.encode()) if asked.prompt else None
    is_question = prompt is not None and asked.kind != RequestKind.APPROVAL
    form = AnswerForm(visit.posted, prompt) if prompt and is_question else DecisionForm(visit.posted, label_suffix="")
    if form.is_valid():
        try:
            messages.success(visit.request, form.submit(visit, asked))
            return redirect("approvals", visit.workspace.slug)
        except Refusal as refusal:
            form.add_error(None, refusal.message)
    context = {
        "asked": asked,
        "prompt": prompt,
        "form": form,
        "is_question": is_question,
        "preview": parsed(asked.preview),
        "decisions": [(made, (parsed(made.details) or {}).get("reason")) for made in asked.decisions.all()],
        "lacks_approvers": _lacks_approvers(asked),
        **_standing(visit, asked),
    }
    if not visit.polling:
        context["arguments"] = parsed(asked.arguments)
        with suppress(NotFound):
            context["proposal"] = proposal(visit.person, asked.id)
    return visit.render("approvals/request.html", **context)


def _download(content: str | bytes, content_type: str, name: str) -> HttpResponse:
    return HttpResponse(content, content_type, headers={"Content-Disposition": f'attachment; filename="{name}"'})


@page
def arguments(visit: Visit, request_id: UUID) -> HttpResponse:
    return _download(_in_full(visit, request_id).arguments or "null", "application/json", f"{request_id}.json")


@page
def source(visit: Visit, request_id: UUID) -> HttpResponse:
    with ZipFile(packed := BytesIO(), "w") as archive:
        for file in proposal(visit.person, _in_full(visit, request_id).id).files:
            archive.writestr(file.path, file.content if file.encoding == "utf-8" else b64decode(file.content))
    return _download(packed.getvalue(), "application/zip", f"{request_id}.zip")
