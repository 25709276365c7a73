"""The access review."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from audit import selectors
from audit.access import Reader
from audit.pages import forms
from audit.pages.frame import for_reviewers, manages, page
from audit.review import grants, tallies, wording
from audit.review.reports import mode_of, names_in
from foundation.errors import Conflict

ROWS = 100
_MARK = "grant-"


def _take(request: HttpRequest, reader: Reader, form: forms.SignOff) -> HttpResponseBase:
    given = {key.removeprefix(_MARK): value for key, value in request.POST.dict().items() if key.startswith(_MARK)}
    grants.mark(reader, given)
    if "sign" not in request.POST:
        messages.success(request, "Your marks are saved.")
    elif not form.is_valid():
        messages.error(request, f"Your marks are saved, but the note was refused. {form.errors['note'][0]}")
    else:
        try:
            count = grants.sign_off(reader, **form.cleaned_data)
        except Conflict as refusal:
            messages.error(request, f"Your marks are saved. {refusal.message}")
        else:
            messages.success(request, f"Signed off. Revocations handed to an owner: {count}.")
    following = request.POST.get("page", "")
    return redirect(f"{request.path}?page={following}" if following.isdecimal() else request.get_full_path())


@for_reviewers
def access_review(request: HttpRequest, reader: Reader) -> HttpResponseBase:
    if request.method == "POST":
        return _take(request, reader, forms.SignOff(request.POST))
    log = reader.log
    tallies.catch_up(log.id, batches=2)
    held = sorted(grants.current(log.id), key=lambda grant: (grant.subject, grant.tool))
    shown, marks = Paginator(held, ROWS).get_page(request.GET.get("page")), grants.marks(reader)
    awaiting, last_used = grants.awaiting_revocation(log.id, held), grants.last_uses(log.tallies.all())
    names = names_in(log.id, [*shown, *awaiting])

    def described(grant: grants.Held) -> dict[str, object]:
        facts = {"holder": names(grant.subject), "mode": mode_of(grant), "by": names.actor(grant.given_by)}
        return facts | {"grant": grant, "used": last_used.get(grant.id), "mark": marks.get(grant.id)}

    return page(
        request,
        reader,
        "access",
        "review-access",
        shown=shown,
        rows=list(map(described, shown)),
        marked=sum(grant.id in marks for grant in held),
        awaiting=list(map(described, awaiting)),
        signed=wording.tell(log.id, selectors.described(grants.sign_offs(log.id))[:5]),
        form=forms.SignOff(),
        me=reader.actor,
        manages=manages(request, reader),
    )
