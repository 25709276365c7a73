"""Events in words, with names in place of ids."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from typing import Any
from uuid import UUID

from audit.access import access
from audit.catalogue import all_types
from audit.selectors import requests_of

_REF = re.compile(r"(user|agent|session|workflow):([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_KINDS = {"user": "Person", "agent": "Agent", "session": "Session", "workflow": "Workflow"}
_UNNAMED = {"system": "Toolcrib", "operator": "The operator", "anonymous": "Someone"}
_WORDS = ("status", "reason", "error", "permission", "decision")
# A type with no sentence here, or that lacks a value for it, is told by its meaning in the catalogue.
_SENTENCES = {
    "call.requested": "{actor} called {tool}",
    "call.denied": "{actor} was refused {tool}: {reason}",
    "call.started": "A worker started {the_call}",
    "call.finished": "{The_call} ended: {status}",
    "approval.requested": "The call to {tool} began to wait for approval",
    "approval.decided": "{actor} decided to {decision} {the_call}",
    "input.requested": "{tool} asked a question",
    "input.answered": "{actor} answered",
    "request.closed": "The request was closed: {status}",
    "grant.created": "{actor} granted {tool} to {subject} ({mode})",
    "grant.revoked": "{actor} revoked {tool} from {subject} ({mode})",
    "definition.published": "{actor} published version {version} of the grants of {subject}",
    "workspace.created": "{actor} created the workspace",
    "invitation.created": "{actor} invited {email} as {roles}",
    "member.added": "{subject} joined as {roles}",
    "member.changed": "{actor} changed the roles of {subject} from {before} to {after}",
    "member.removed": "{subject} left, having been {before}",
    "group.created": "{actor} created the group {name}",
    "group.changed": "{actor} changed a group's members from {before} to {after}",
    "group.deleted": "{actor} deleted the group {name}",
    "permission.given": "{actor} gave {holder} the permission to {permission}, on {name}",
    "permission.revoked": "{actor} took from {holder} the permission to {permission}, on {name}",
    "agent.created": "{actor} created the agent {subject}",
    "agent.suspended": "{actor} suspended {subject}",
    "session.started": "{actor} started a session of {agent}",
    "token.created": "{actor} issued a token for {subject}",
    "token.revoked": "{actor} revoked a token of {subject}",
    "signin.succeeded": "{subject} signed in",
    "signin.failed": "A sign-in as {subject} failed",
    "signin.ended": "{subject} signed out",
    "package.created": "{actor} created the package {name}",
    "package.updated": "{actor} changed the draft of {name}",
    "package.published": "{actor} published {name} {version}",
    "package.revoked": "{actor} revoked {name} {version}",
    "instance.upgraded": "{actor} moved {name} from {before} to {after}",
    "secret.set": "{actor} set the secret {name}",
    "payload.read": "{actor} read arguments or results",
    "payloads.erased": "{actor} erased the data of {person}",
    "payloads.expired": "Retention removed payloads: {count}",
    "export.requested": "{actor} asked for an export",
    "export.downloaded": "{actor} downloaded an export",
    "export.delivered": "Scheduled export number {sequence} was delivered",
    "report.downloaded": "{actor} downloaded the report on {report}",
    "schedule.created": "{actor} added an export schedule",
    "schedule.changed": "{actor} changed an export schedule",
    "retention.changed": "{actor} set {after}",
    "review.marked": "{actor} marked grants in an access review",
    "review.signed": "{actor} signed off an access review",
    "log.alarm": "Alarm: {finding}",
}

catalogue = cache(all_types)


class Names:
    """Looked up in one query, for everyone who is named in `texts`."""

    def __init__(self, log_id: UUID, texts: Iterable[str]) -> None:
        ids = {found for text in texts for _, found in _REF.findall(text)}
        self._known = access().names(log_id, list(map(UUID, ids)))

    def __call__(self, value: Any) -> str:
        """Any value of an event, as people would write it."""
        match value:
            case None | "" | []:
                return "none"
            case bool():
                return "yes" if value else "no"
            case list():
                return ("; " if isinstance(value[0], dict) else ", ").join(map(self, value))
            case dict():
                return ", ".join(f"{label(key).lower()} {self(inner)}" for key, inner in value.items())
            case str() if ref := _REF.fullmatch(value):
                return self._known.get(value) or f"{_KINDS[ref[1]]} …{value[-8:]}"
        return str(value)

    def actor(self, ref: str) -> str:
        return _UNNAMED.get(ref) or self(ref)


def label(key: str) -> str:
    return key.replace("_", " ").capitalize()


def details_of(event: Any) -> dict[str, Any]:
    """The event must come from `selectors.described`."""
    return dict(json.loads(event.details)) if event.details else {}


def sentence(event: Any, names: Names, tool: str = "") -> str:
    data = event.parsed["data"]
    values = {key: names(value) for key, value in (details_of(event) | data).items()}
    values |= {key: values[key].replace("_", " ") for key in _WORDS if key in data}
    values["actor"] = names.actor(event.actor)
    values |= {f"{the}_call": f"{the} call{f' to {tool}' * bool(tool)}" for the in ("the", "The")}
    if event.type == "call.denied":
        values.setdefault("tool", values.get("name", "a tool"))
    try:
        said = _SENTENCES[event.type].format_map(values)
    except KeyError:
        kind = catalogue().get(event.type)
        said = kind.meaning.partition(". ")[0].rstrip(".") if kind else event.type
    return f"{said} ({values['error']})" if event.type == "call.finished" and "error" in values else said


@dataclass(frozen=True)
class Told:
    event: Any
    names: Names
    tool: str
    """Of its call, if it has one."""

    @property
    def sentence(self) -> str:
        return sentence(self.event, self.names, self.tool)

    @property
    def actor(self) -> str:
        behalf = self.event.parsed.get("on_behalf_of")
        return self.names.actor(self.event.actor) + (f", for {self.names(behalf)}" if behalf else "")

    @property
    def facts(self) -> list[tuple[str, str]]:
        return [*_facts(self.event.parsed["data"], self.names), *_facts(details_of(self.event), self.names)]

    @property
    def reason(self) -> str:
        return str(details_of(self.event).get("reason", ""))

    @property
    def requests(self) -> list[str]:
        made, paths = self.event.parsed["data"].get("requests", []), details_of(self.event).get("paths", [])
        return [_request(one, path) for one, path in zip_longest(made, paths, fillvalue="") if one]

    @property
    def details_removed(self) -> bool:
        return "details_hash" in self.event.parsed and not self.event.details

    @property
    def is_trouble(self) -> bool:
        failed = self.event.type == "call.finished" and self.event.parsed["data"].get("status") != "succeeded"
        return failed or self.event.type.endswith((".denied", ".failed", ".alarm", ".flooded"))


def _facts(values: Mapping[str, Any], names: Names) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if key == "requests":
            yield from (("Request", _request(made)) for made in value)
        elif key == "usage":
            cpu, wall = (value.get(name, 0) / 1000 for name in ("cpu_us", "wall_us"))
            yield "Used", f"{cpu:,.1f} ms of CPU in {wall:,.1f} ms, {value.get('peak_memory_bytes', 0) / 2**20:.1f} MiB"
        elif value != "":
            yield label(key), names(value)


def _request(made: Any, path: str = "") -> str:
    answer = "refused" if made.get("refused") else made.get("status") or "no answer"
    return f"{made['method']} {made['host']}{path} → {answer}"


def tell(log_id: UUID, events: Iterable[Any]) -> list[Told]:
    found = list(events)
    names = Names(log_id, [event.line for event in found])
    requests = requests_of(log_id, {event.call for event in found})
    tools = {call: request.parsed["data"]["tool"] for call, request in requests.items()}
    return [Told(event, names, tools.get(str(event.call), "")) for event in found]
