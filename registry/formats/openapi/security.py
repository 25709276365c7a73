"""Security schemes as declared secrets."""

import re
from typing import Any

from registry.formats.openapi.description import Description, Unsupported, listed

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")

Credential = dict[str, str]
"""`secret`; `in`, which is header, cookie, query, bearer or basic; and for the first three, `name`."""


class Security:
    def __init__(self, description: Description) -> None:
        self._description = description
        self._secret_names: dict[str, str] = {}
        self.secrets: dict[str, dict[str, Any]] = {}
        """As the manifest declares them, by name."""

    def alternatives(self, operation: dict[str, Any]) -> list[list[Credential]]:
        """Any one of them lets the request in. An empty one, which sends nothing, comes last."""
        requirements = listed(operation.get("security", self._description.root.get("security") or []), "security")
        usable, reason = [], None
        for requirement in requirements:
            try:
                schemes = self._description.resolved(requirement, "a security requirement") | requirement
                usable.append([self._credential(scheme) for scheme in schemes])
            except Unsupported as error:
                reason = error
        if reason and not usable:
            raise reason
        return sorted(usable, key=lambda credentials: not credentials)

    def _credential(self, name: str) -> Credential:
        pointer = "#/components/securitySchemes/" + name.replace("~", "~0").replace("/", "~1")
        scheme = self._description.resolved({"$ref": pointer}, f"the security scheme {name}")
        kind, method = scheme.get("type"), str(scheme.get("scheme", "")).lower()
        place, key = scheme.get("in"), str(scheme.get("name", ""))
        if (
            kind == "apiKey"
            and key
            and (place == "query" or (place in ("header", "cookie") and HEADER_NAME.fullmatch(key)))
        ):
            credential, label = {"in": place, "name": key}, f"API key, sent as the {place} parameter {key}"
        elif kind == "http" and method == "basic":
            credential, label = {"in": "basic"}, "User name and password, as user:password"
        elif kind == "http" and method == "bearer":
            credential, label = {"in": "bearer"}, "Bearer token"
        elif kind in ("oauth2", "openIdConnect"):
            credential, label = {"in": "bearer"}, "OAuth access token, which you obtain and renew"
        else:
            raise Unsupported(f"the security scheme {name} ({f'{kind} {method}'.strip()}) is not supported")
        if name not in self._secret_names:
            secret = re.sub(r"[^A-Za-z0-9_]", "_", name)[:100] or "key"
            secret = self._secret_names[name] = f"{secret}_{len(self.secrets)}" if secret in self.secrets else secret
            # The host puts sealed values into headers only.
            self.secrets[secret] = {"name": secret, "label": label, "sealed": credential["in"] != "query"}
        return {"secret": self._secret_names[name], **credential}
