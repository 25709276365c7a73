"""The reports."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Max, Q, Sum

from audit import selectors
from audit.models import Event, Tally
from audit.review import grants
from audit.review.grants import Held
from audit.review.tables import CallLink, Report, Row, Scope
from audit.review.tallies import is_self_approval
from audit.review.wording import Names, details_of, label, sentence

MODES = {"allow": "Allowed", "ask": "With approval", "deny": "Denied"}
_CHANGES = (
    *("grant.created", "grant.revoked", "definition.published", "permission.given", "permission.revoked"),
    *("member.added", "member.changed", "member.removed", "group.changed", "group.deleted", "agent.suspended"),
)


def _names(scope: Scope, events: Iterable[Event]) -> Names:
    return Names(scope.log_id, [event.line for event in events])


def names_in(log_id: Any, held: Iterable[Held]) -> Names:
    return Names(log_id, {ref for grant in held for ref in (grant.subject, grant.given_by)})


def mode_of(grant: Held) -> str:
    return MODES.get(grant.mode, grant.mode) + ", on a condition" * grant.conditional


def _held(scope: Scope) -> list[Held]:
    return sorted(grants.in_force(scope.sealed(), scope.end), key=lambda grant: (grant.tool, grant.subject))


def _access_rows(scope: Scope, held: list[Held]) -> list[Row]:
    names = names_in(scope.log_id, held)
    return [
        (one.tool, names(one.subject), mode_of(one), names.actor(one.given_by), one.given_at, one.expires_at)
        for one in held
    ]


def _unused(scope: Scope) -> list[Held]:
    used = set(scope.tallies(Tally.Kind.GRANT).values_list("key", flat=True).distinct())
    return [grant for grant in _held(scope) if grant.id not in used and grant.mode != "deny"]


def _unused_rows(scope: Scope, held: list[Held]) -> list[Row]:
    names = names_in(scope.log_id, held)
    last = grants.last_uses(Tally.objects.filter(log=scope.log_id, day__lt=scope.since))
    return [(one.tool, names(one.subject), mode_of(one), one.given_at, last.get(one.id, "Never")) for one in held]


def _change_rows(scope: Scope, events: list[Event]) -> list[Row]:
    names = _names(scope, events)
    return [(event.time, sentence(event, names), names.actor(event.actor), event.type) for event in events]


def _leaver_rows(scope: Scope, events: list[Event]) -> list[Row]:
    names, rows = _names(scope, events), list[Row]()
    held = [grant.subject for grant in grants.in_force(scope.sealed(), scope.end)]
    for event in events:
        person, roles = event.parsed["data"]["subject"], event.parsed["data"].get("before")
        rows.append((event.time, names(person), names(roles), names.actor(event.actor), held.count(person)))
    return rows


def _publication_rows(scope: Scope, events: list[Event]) -> list[Row]:
    names, rows = _names(scope, events), list[Row]()
    for event in events:
        data, publisher = event.parsed["data"], event.parsed.get("on_behalf_of", event.actor)
        second = "Yes" if {publisher, *data.get("approvers", ())} - {data["author"]} else "No"
        people = names(data["author"]), names.actor(event.actor), names(data.get("approvers"))
        rows.append(
            (event.time, CallLink(f"{data['name']} {data['version']}", event.call), *people, second, data["digest"])
        )
    return rows


def _approval_rows(scope: Scope, events: list[Event]) -> list[Row]:
    calls = {event.call for event in events}
    requests = selectors.requests_of(scope.log_id, calls)
    asked = Event.objects.filter(call__in=calls).order_by()
    asked_at = {
        event.parsed["data"]["request"]: event.time
        for event in asked
        if event.type == "approval.requested" and event.log_id == scope.log_id
    }
    names, rows = _names(scope, [*events, *requests.values()]), list[Row]()
    for event in events:
        data, request = event.parsed["data"], requests.get(str(event.call))
        about = request.parsed["data"] if request else {}
        rows.append(
            (
                event.time,
                CallLink(about.get("tool", "unknown"), event.call),
                names(request and request.actor),
                names(about.get("person")),
                names.actor(event.actor),
                label(data["decision"]),
                _waited(asked_at.get(data["request"]), event.time),
                "Approved their own call" if is_self_approval(event.parsed, about) else "",
                details_of(event).get("reason", ""),
            )
        )
    return rows


def _waited(start: datetime | None, end: datetime) -> str:
    return str(timedelta(seconds=round(max(0, (end - start).total_seconds())))) if start else ""


def _self_approvals(scope: Scope) -> list[str]:
    return sorted(scope.tallies(Tally.Kind.SELF_APPROVAL).values_list("key", flat=True), reverse=True)


def _self_approval_rows(scope: Scope, ids: list[str]) -> list[Row]:
    return _approval_rows(scope, list(selectors.described(Event.objects.filter(pk__in=ids)).order_by("-id")))


def _refusal_rows(scope: Scope, events: list[Event]) -> list[Row]:
    names, rows = _names(scope, events), list[Row]()
    for event in events:
        data = event.parsed["data"]
        tool = data.get("tool") or details_of(event).get("name", "")
        rows.append((event.time, names.actor(event.actor), names(data.get("person")), tool, label(data["reason"])))
    return rows


def _secrets(scope: Scope) -> list[Any]:
    found = scope.tallies(Tally.Kind.SECRET).values_list("key", "tool").order_by("key", "tool")
    return list(found.annotate(runs=Sum("count"), last=Max("last_at")))


def _hosts(scope: Scope) -> list[Any]:
    kinds = Tally.Kind.HOST, Tally.Kind.REFUSED_HOST
    made, refused = (Sum("count", filter=Q(kind=kind), default=0) for kind in kinds)
    found = scope.tallies(*kinds).values_list("key", "tool").order_by("key", "tool")
    return list(found.annotate(made=made, refused=refused, last=Max("last_at")))


def _counted_rows(scope: Scope, rows: list[Any]) -> list[Row]:
    return [(key, tool or "A test of a draft", *figures) for key, tool, *figures in rows]


_ACCESS_RIGHTS = "ISO 27001 A.5.18 (access rights)"
_ROLES = "SOC 2 CC6.3 (role-based access and segregation of duties)"
_LEAVING = "SOC 2 CC6.2 (registering and removing users)"
_APPROVAL = ("Time", "Tool", "Caller", "Responsible", "Decided by", "Decision", "Time to decide", "Exception", "Reason")

_REPORTS = [
    Report(
        "access",
        "Who could call what",
        "Every grant in force at the end of a day. A denial beats any other grant, and a session has its agent's.",
        ("SOC 2 CC6.1 (logical access)", "ISO 27001 A.5.15 (access control)"),
        ("Tool", "Holder", "Calls", "Granted by", "Granted", "Expires"),
        _held,
        _access_rows,
        on_a_date=True,
    ),
    Report(
        "changes",
        "Grant and role changes",
        "Every change to grants, roles, groups and permissions, and who made it.",
        (_ROLES, _ACCESS_RIGHTS),
        ("Time", "Change", "By", "Event"),
        lambda scope: scope.events(*_CHANGES),
        _change_rows,
    ),
    Report(
        "leavers",
        "Leavers",
        "People who left or were removed, and whether they hold any grant at the period's end.",
        (_LEAVING, _ACCESS_RIGHTS),
        ("Time", "Person", "Roles that they had", "Removed by", "Grants in force"),
        lambda scope: scope.events("member.removed"),
        _leaver_rows,
    ),
    Report(
        "unused",
        "Unused grants",
        "Grants in force at the period's end under which no call was made in the period.",
        (_ROLES, _ACCESS_RIGHTS),
        ("Tool", "Holder", "Calls", "Granted", "Last used"),
        _unused,
        _unused_rows,
        tallied=True,
    ),
    Report(
        "publications",
        "Publications",
        "Each published version, with its author, its publisher and its approvers.",
        ("SOC 2 CC8.1 (change management)", "ISO 27001 A.8.32 (change management)"),
        ("Time", "Version", "Author", "Published by", "Approved by", "Second person", "Digest"),
        lambda scope: scope.events("package.published"),
        _publication_rows,
    ),
    Report(
        "approvals",
        "Approvals",
        "Each decision on a call, who made it, and how long it took.",
        ("EU AI Act Article 14 (human oversight)", _ROLES),
        _APPROVAL,
        lambda scope: scope.events("approval.decided"),
        _approval_rows,
    ),
    Report(
        "exceptions",
        "Separation-of-duty exceptions",
        "Calls that were approved by the person responsible for them.",
        ("ISO 27001 A.5.3 (segregation of duties)", _ROLES),
        _APPROVAL,
        _self_approvals,
        _self_approval_rows,
        tallied=True,
    ),
    Report(
        "refusals",
        "Refusals",
        "Calls that were refused before any code ran, and why.",
        (
            "SOC 2 CC7.2 (monitoring for anomalies)",
            "ISO 27001 A.8.15 (logging)",
            "EU AI Act Article 12 (record-keeping)",
        ),
        ("Time", "Caller", "Responsible", "Tool", "Reason"),
        lambda scope: scope.events("call.denied"),
        _refusal_rows,
    ),
    Report(
        "secrets",
        "Secret use",
        "Which tools read which secrets, and how often.",
        ("SOC 2 CC6.1 (logical access)", "ISO 27001 A.5.17 (authentication information)"),
        ("Secret", "Tool", "Runs", "Last used"),
        _secrets,
        _counted_rows,
        tallied=True,
    ),
    Report(
        "hosts",
        "Hosts contacted",
        "Where tools sent requests, and where they were stopped from sending them.",
        ("SOC 2 CC6.7 (movement of information)", "ISO 27001 A.8.20 (networks security)"),
        ("Host", "Tool", "Requests", "Refused", "Last"),
        _hosts,
        _counted_rows,
        tallied=True,
    ),
]
REPORTS = {report.slug: report for report in _REPORTS}
