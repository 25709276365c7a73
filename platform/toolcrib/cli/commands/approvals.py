"""Reviewing, deciding and answering requests in the terminal.

Whatever the server sends passes through `_say`, which makes control characters harmless. A package's own wording is
printed behind a bar, so that it can't pass for this program's.
"""

import json
from typing import TYPE_CHECKING, Any

import click

from foundation.errors import Invalid, NotFound, Refusal
from foundation.revealing import in_one_line
from toolcrib.cli.options import home_option, json_option
from toolcrib.cli.showing import print_json

if TYPE_CHECKING:
    from toolcrib.client import Client

Request = dict[str, Any]

_SHORT_ID = 8
_request_argument = click.argument("request_id", metavar="ID")
_reason_option = click.option("--reason", default="", help="It goes into the audit log.")


def _say(line: str = "", **style: Any) -> None:
    click.secho(in_one_line(line), **style)


def _quote(text: str) -> None:
    for line in text.split("\n") if text else ():
        _say(f"  | {line}")


def _value(heading: str, value: Any) -> None:
    _say(heading, bold=True)
    for line in json.dumps(value, indent=2, ensure_ascii=False).split("\n"):
        _say(f"  {line}")


def _waiting(client: "Client") -> list[Request]:
    found = [*client.all("approvals/?status=pending"), *client.all("inputs/?status=pending")]
    return sorted(found, key=lambda request: request["expires_at"])


def _find(client: "Client", given: str) -> Request:
    """By its id, or by the end of it."""
    ending = given.strip().lower()
    found = [request for request in _waiting(client) if len(ending) >= _SHORT_ID and request["id"].endswith(ending)]
    if not found:
        raise NotFound(f"No request that waits has the id {in_one_line(given)}. See `toolcrib approvals list`.")
    if len(found) > 1:
        raise Invalid("Several requests have ids that end like this. Give the whole id.")
    return found[0]


def _show_prompt(prompt: dict[str, Any]) -> None:
    asked = prompt["input"]
    _say("The package says:", bold=True)
    for text in (prompt.get("title"), prompt.get("summary"), asked.get("label")):
        _quote(text or "")
    for choice in asked.get("choices", ()):
        _quote(" ".join((f"[{choice['id']}]", choice.get("label", ""), choice.get("description", ""))).strip())
    for part in (*asked.get("choices", ()), asked.get("submit", {})):
        if followup := part.get("followup"):
            when = f"If you choose {json.dumps(part['id'])}" if "id" in part else "When you answer"
            text = f" your text as {json.dumps(followup['textParam'])} and" if followup.get("textParam") else ""
            _value(f"{when}, {followup['capability']} is called with{text}:", followup.get("params", {}))


def _show_proposal(client: "Client", request: Request) -> None:
    try:
        proposal = client.get(f"approvals/{request['id']}/proposal/")
    except Refusal as refusal:
        if refusal.status == NotFound.status:
            return
        raise
    changes, files = proposal.pop("changes"), proposal.pop("files")
    _value("The code proposed:", proposal)
    for file in files:
        _say(f"Source of {file['path']}:", bold=True)
        _quote(file["content"].expandtabs(4) if file["encoding"] == "utf-8" else f"Binary, SHA-256 {file['sha256']}")
    if changes:
        for file in changes["files"]:
            _say(f"Differences in {file['path']}, from {changes['before']}:", bold=True)
            _quote((file["diff"] or "Binary, or too large to compare.").expandtabs(4))
        for line in (*changes["widened"], *changes["breaking"]):
            _say(f"Take note: {line}", fg="yellow")


def _show(client: "Client", request: Request) -> None:
    _say(f"Request   {request['id']} ({request['kind']})", bold=True)
    _say(f"Who asks  {request['caller_name']} ({request['caller']})")
    _say(f"For       {request['sender']}")
    _say(f"Tool      {request['tool']} {request['version']} {request['digest']}".rstrip())
    _say(f"Expires   {request['expires_at'][:19].replace('T', ' ')} UTC")
    if request["kind"] == "approval":
        _say(f"Approvals {len(request['decisions'])} of {request['quorum']}")
    for made in request["decisions"]:
        _say(f"          {made['person']}: {made['decision']} {made['reason']}".rstrip())
    if request["note"]:
        _say(f"Note      {request['note']}", fg="yellow")
    _value("Arguments:", request["arguments"])
    if request["prompt"]:
        _show_prompt(request["prompt"])
    if request["preview"]:
        _value("Preview:", request["preview"])
    if request["previewing"]:
        _say("The preview is still being made.", fg="yellow")
    if not request["tool"].startswith("pkg:"):
        _show_proposal(client, request)


def _decide(client: "Client", request: Request, decision: str, reason: str) -> None:
    if request["kind"] != "approval":
        raise Invalid("This request is a question. Use `toolcrib approvals answer`.")
    now = client.post(f"approvals/{request['id']}/decision/", {"decision": decision, "reason": reason})
    more = f"Recorded. It has {len(now['decisions'])} of {now['quorum']} approvals."
    _say(more if now["status"] == "pending" else f"{now['status'].capitalize()}.")


def _answer(client: "Client", request: Request, text: str | None, choices: list[str]) -> None:
    if not request["prompt"]:
        raise Invalid("This request is not a question. Use `toolcrib approvals approve` or `reject`.")
    body: dict[str, Any] = {} if text is None else {"text": text}
    if request["kind"] == "multi_choice" or len(choices) > 1:
        body["choices"] = choices
    elif choices:
        body["choice"] = choices[0]
    client.post(f"inputs/{request['id']}/answer/", body)
    _say("Answered.")


def _review(client: "Client", request: Request) -> None:
    kind = request["kind"]
    steps = ["approve", "reject"] if kind == "approval" else ["answer"]
    step = click.prompt("What now?", type=click.Choice([*steps, "skip"], case_sensitive=False), default="skip")
    if step in ("approve", "reject"):
        _decide(client, request, step, click.prompt("Reason (optional)", default="", show_default=False))
    elif step == "answer":
        offered = [choice["id"] for choice in request["prompt"]["input"].get("choices", ())]
        text = click.prompt("Your answer") if kind == "free_text" else None
        if kind == "multi_choice":
            chosen = [one for one in offered if click.confirm(f"Choose [{in_one_line(one)}]?")]
        else:
            for number, one in enumerate(offered, 1):
                _say(f"{number}. [{one}]")
            chosen = [offered[click.prompt("Which", type=click.IntRange(1, len(offered))) - 1]] if offered else []
        _answer(client, request, text, chosen)


class _Harmless(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """A refusal may quote what a package wrote."""
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            raise click.ClickException(in_one_line(refusal.message)) from None


@click.group(cls=_Harmless, invoke_without_command=True)
@home_option
@click.pass_context
def approvals(context: click.Context, home: str | None) -> None:
    """Go through the requests that wait on you, one by one."""
    context.obj = home
    if context.invoked_subcommand:
        return
    client = _client()
    waiting = _waiting(client)
    for request in waiting:
        _show(client, request)
        try:
            _review(client, request)
        except Refusal as refusal:
            _say(refusal.message, fg="red")
        _say()
    _say("That was the last." if waiting else "Nothing waits on you.")


def _client() -> "Client":
    from toolcrib.client import Client

    return Client.configured(click.get_current_context().obj)


@approvals.command("list")
@json_option
def listing(as_json: bool) -> None:
    """List the requests that wait, those that expire soonest first."""
    waiting = _waiting(_client())
    if as_json:
        print_json(waiting)
        return
    for one in waiting:
        _say(
            f"{one['id'][-_SHORT_ID:]}  {one['kind']:<13}  {one['tool']}  for {one['sender']}  by {one['caller_name']}"
        )
    if not waiting:
        _say("Nothing waits on you.")


@approvals.command()
@_request_argument
def show(request_id: str) -> None:
    """Show one request in full."""
    _show(client := _client(), _find(client, request_id))


@approvals.command()
@_request_argument
@_reason_option
def approve(request_id: str, reason: str) -> None:
    """Approve a request."""
    _decide(client := _client(), _find(client, request_id), "approve", reason)


@approvals.command()
@_request_argument
@_reason_option
def reject(request_id: str, reason: str) -> None:
    """Reject a request."""
    _decide(client := _client(), _find(client, request_id), "reject", reason)


@approvals.command()
@_request_argument
@click.option("--text", help="The answer to a free-text question.")
@click.option("--choice", "choices", multiple=True, help="A choice's id. Repeat it to choose several.")
def answer(request_id: str, text: str | None, choices: tuple[str, ...]) -> None:
    """Answer a package's question. With no option, resume the call."""
    _answer(client := _client(), _find(client, request_id), text, list(choices))


COMMANDS = [approvals]
