"""What a grant says, apart from who holds it: as a value, as JSON and in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from foundation import jsontext
from registry.grants import scopes
from registry.grants.models import Grant
from registry.models import Tool


@dataclass(frozen=True)
class Terms:
    """A grant without its subject."""

    tool: Tool
    mode: str
    scope: scopes.Scope
    condition: str
    expires_at: datetime | None
    independent: bool

    @classmethod
    def of(cls, grant: Grant) -> "Terms":
        return cls(grant.tool, grant.mode, grant.scope, grant.condition, grant.expires_at, grant.independent)

    def as_json(self) -> dict[str, Any]:
        expires_at = self.expires_at and self.expires_at.isoformat()
        optional = {
            "scope": self.scope,
            "condition": self.condition,
            "expires_at": expires_at,
            "independent": self.independent,
        }
        return {"tool": self.tool.name, "mode": str(self.mode), **{key: it for key, it in optional.items() if it}}

    @property
    def key(self) -> bytes:
        return jsontext.dumps([str(self.tool.pk), self.as_json()], sort_keys=True)

    def __str__(self) -> str:
        return in_words(self.as_json())


def in_words(terms: Mapping[str, Any]) -> str:
    return f"{terms['mode']} {terms['tool']} {limits_in_words(terms)}".strip()


def limits_in_words(terms: Mapping[str, Any]) -> str:
    """The scope, condition and expiry in `Terms.as_json`."""
    parts = [
        f"{field} is {' or '.join(jsontext.dumps(value).decode() for value in values)}"
        for field, values in sorted(terms.get("scope", {}).items())
    ]
    if "condition" in terms:
        parts.append(terms["condition"])
    when = f"when {' and '.join(parts)}" if parts else ""
    until = f"until {datetime.fromisoformat(terms['expires_at']):%Y-%m-%d %H:%M} UTC" if "expires_at" in terms else ""
    return " ".join(filter(None, ["with an independent approver" if "independent" in terms else "", when, until]))
