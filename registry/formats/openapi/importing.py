"""Choosing a description's operations, and writing the package's files."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import Any

import ada_url

from foundation import jsontext
from foundation.errors import Invalid
from registry.formats.detection import MAX_MANIFEST_BYTES
from registry.formats.openapi.conversion import Converter
from registry.formats.openapi.description import Description, Unsupported
from registry.formats.openapi.operations import Request
from registry.formats.openapi.security import Security
from registry.formats.problems import printable
from registry.formats.sections import MAX_ACTIONS, MAX_TEXT, NAME, suggestion
from runtime.sandbox import hosts
from runtime.sandbox.types import SAFE_METHODS

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_CHOOSE_FEWER = "Use --operation or --tag."


@dataclass(frozen=True)
class Remark:
    name: str
    reason: str

    def __str__(self) -> str:
        return printable(f"{self.name}: {self.reason}")


@dataclass
class Imported:
    files: dict[str, bytes] = field(default_factory=dict)
    unsupported: list[Remark] = field(default_factory=list)
    """What was left out."""
    notes: list[Remark] = field(default_factory=list)
    """What was imported with a difference."""


@dataclass(frozen=True)
class _Operation:
    name: str
    method: str
    path: str
    item: dict[str, Any]
    fields: dict[str, Any]

    @property
    def tags(self) -> list[str]:
        return [*map(str, tags)] if isinstance(tags := self.fields.get("tags"), list) else []


def convert(
    description: Description, package: str, base_url: str | None, *, only: Sequence[str] = (), tags: Sequence[str] = ()
) -> Imported:
    """`only` holds operation ids, or patterns with `*`. With neither it nor `tags`, every operation is chosen."""
    base_url, host = _base(base_url or _server(description))
    imported, security, converter = Imported(), Security(description), Converter(description)
    actions: list[dict[str, Any]] = []
    plans: dict[str, dict[str, Any]] = {}
    room = MAX_MANIFEST_BYTES
    for operation in _chosen(list(_operations(description, imported)), only, tags):
        description.document.check_time()
        request = Request(description)
        try:
            _check_reachable(operation, description, base_url)
            request.read(operation.method, operation.path, operation.item, operation.fields)
            schema, dropped = converter.whole(request.schema)
            request.plan["security"] = security.alternatives(operation.fields)
        except Unsupported as error:
            imported.unsupported.append(Remark(operation.name, str(error)))
            continue
        name = _action_id(operation, plans, imported)
        imported.notes += [Remark(name, reason) for reason in dropped]
        if operation.fields.get("callbacks"):
            imported.unsupported.append(Remark(f"{name} callbacks", "a tool can't receive requests"))
        plans[name] = request.plan
        actions.append(_action(name, operation, schema))
        # Each action gets a copy of every schema that it refers to, so a small file can make a very large manifest.
        if (room := room - len(jsontext.dumps([actions[-1], request.plan]))) < 0:
            raise Invalid(f"The manifest would be larger than {MAX_MANIFEST_BYTES // 2**20} MiB. {_CHOOSE_FEWER}")
    if not actions:
        raise Invalid("\n".join(["No operation can be imported.", *map(str, imported.unsupported)]))
    if isinstance(webhooks := description.root.get("webhooks"), dict) and not (only or tags):
        imported.unsupported += [Remark(f"webhook {name}", "a tool can't receive requests") for name in webhooks]
    imported.notes += [
        Remark(name, "this secret goes in the query, so it can't be sealed")
        for name, secret in security.secrets.items()
        if not secret["sealed"]
    ]
    info = info if isinstance(info := description.root.get("info"), dict) else {}
    manifest = {
        "packageId": package,
        "name": _text(info.get("title")),
        "description": _text(info.get("summary") or info.get("description")),
        "auth": {"type": "api_key" if security.secrets else "none", "secrets": list(security.secrets.values())},
        "runtime": {"kind": "javascript", "entry": "guest.js"},
        "network": {"hosts": [host]},
        "actions": actions,
    }
    imported.files = {
        "manifest.json": _json(manifest),
        "operations.json": _json({"baseUrl": base_url, "operations": plans}),
        "guest.js": Path(__file__).with_name("guest.js").read_bytes(),
        "README.md": _readme(manifest, base_url, plans, imported).encode(),
    }
    return imported


def _server(description: Description) -> str:
    try:
        server = description.root["servers"][0]
        return re.sub(r"\{([^{}]+)\}", lambda found: str(server["variables"][found[1]]["default"]), server["url"])
    except (LookupError, TypeError):
        raise Invalid("The file names no server. Give --base-url.") from None


def _base(text: str) -> tuple[str, str]:
    if (host := hosts.of_url(text)) is None:
        raise Invalid(
            f'"{printable(text)}" is not an http(s) URL. Give --base-url, such as https://api.example.com/v1.'
        )
    url = ada_url.URL(text)
    if url.username or url.password or url.search or url.hash:
        raise Invalid("The base URL can't hold a user name, password, query or fragment.")
    return url.origin + url.pathname.rstrip("/"), host


def _operations(description: Description, imported: Imported) -> Iterator[_Operation]:
    for path, given in description.root["paths"].items():
        if path.startswith("x-"):
            continue
        try:
            item = description.resolved(given, "the path")
        except Unsupported as error:
            imported.unsupported.append(Remark(path, str(error)))
            continue
        for method, fields in item.items():
            if method.lower() not in _METHODS:
                continue
            if isinstance(fields, dict):
                name = fields.get("operationId") or _by_path(method.lower(), path)
                stated = {key: value for key, value in fields.items() if value is not None}
                yield _Operation(str(name), method.lower(), path, item, stated)
            else:
                imported.unsupported.append(Remark(f"{method.upper()} {path}", "the operation is not an object"))


def _by_path(method: str, path: str) -> str:
    return "_".join([method, *re.findall(r"[A-Za-z0-9]+", path)])[:120]


def _chosen(operations: list[_Operation], only: Sequence[str], tags: Sequence[str]) -> list[_Operation]:
    names, known_tags = [each.name for each in operations], {tag for each in operations for tag in each.tags}
    unknown = [
        *(f'No operation is "{x}"{suggestion(x, names)}.' for x in only if not any(fnmatchcase(n, x) for n in names)),
        *(f'No operation has the tag "{x}"{suggestion(x, sorted(known_tags))}.' for x in tags if x not in known_tags),
    ]
    if unknown:
        raise Invalid("\n".join(map(printable, unknown)))
    chosen = [
        each
        for each in operations
        if not (only or tags) or any(fnmatchcase(each.name, x) for x in only) or set(tags) & set(each.tags)
    ]
    if len(chosen) > MAX_ACTIONS:
        raise Invalid(f"A package has at most {MAX_ACTIONS} actions, not {len(chosen)}. {_CHOOSE_FEWER}")
    return chosen


def _check_reachable(operation: _Operation, description: Description, base_url: str) -> None:
    if operation.method == "trace":
        raise Unsupported("TRACE would echo the credentials, so it is never sent")
    if (servers := operation.fields.get("servers") or operation.item.get("servers")) in (None, []):
        return
    own = [server.get("url") for server in servers if isinstance(server, dict)] if isinstance(servers, list) else []
    if servers != description.root.get("servers") and not any(str(url).rstrip("/") == base_url for url in own):
        raise Unsupported(f"it has its own server ({', '.join(map(str, own))}): import it apart, with that --base-url")


def _action_id(operation: _Operation, taken: dict[str, Any], imported: Imported) -> str:
    name = operation.name
    if not re.fullmatch(NAME, name):
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("._-")[:120] or _by_path(operation.method, operation.path)
    if name in taken:
        name = next(free for number in count(2) if (free := f"{name[:120]}_{number}") not in taken)
    if name != operation.name:
        imported.notes.append(Remark(operation.name, f"its action is called {name}"))
    return name


def _action(name: str, operation: _Operation, schema: dict[str, Any]) -> dict[str, Any]:
    summary, details = _text(operation.fields.get("summary")), _text(operation.fields.get("description"))
    parts = ["Deprecated." if operation.fields.get("deprecated") is True else "", summary, details]
    return {
        "id": name,
        "name": summary.partition("\n")[0][:200],
        "description": _text("\n\n".join(dict.fromkeys(filter(None, parts))))
        or _text(f"{operation.method.upper()} {operation.path}"),
        "readOnlyHint": operation.method.upper() in SAFE_METHODS,
        "inputSchema": schema,
    }


def _text(value: Any) -> str:
    return "" if value is None else str(value).replace("\0", "").strip()[:MAX_TEXT]


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n"


def _readme(manifest: dict[str, Any], base_url: str, plans: dict[str, dict[str, Any]], imported: Imported) -> str:
    lists = {
        "Secrets": [f"`{secret['name']}`: {secret['label']}" for secret in manifest["auth"]["secrets"]],
        "Actions": [f"`{name}`: `{plan['method']} {plan['path']}`" for name, plan in plans.items()],
        "Not imported": list(map(str, imported.unsupported)),
        "Notes": list(map(str, imported.notes)),
    }
    sections = [
        f"# {printable(manifest['name'] or manifest['packageId'])}",
        f"Calls {base_url}. Made by `toolcrib import-openapi`. An action takes each parameter by its name, and the\n"
        "request's body as `body`.",
        *(f"## {title}\n\n" + "\n".join(f"- {printable(x)}" for x in items) for title, items in lists.items() if items),
    ]
    return "\n\n".join(sections) + "\n"
