"""Calls and refusals as MCP results, worded for the model that reads them."""

from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

from foundation import jsontext
from foundation.errors import Refusal
from runtime.calls.reports import Report
from runtime.calls.states import Status

Result = dict[str, Any]
"""A `CallToolResult`, as it is sent."""

REFUSED = "refused"

_FOLLOW = 'Do not call the tool again. Call gateway_calls_get with {{"callId": "{id}", "wait": 45}} for the outcome.'
_WAITING: dict[str, str] = {
    Status.PENDING_APPROVAL: "This call is waiting for a person's approval, and has not run. Tell the user. ",
    Status.PENDING_USER_INPUT: "This call is waiting for a person's answer. Tell the user. ",
    Status.QUEUED: "This call was accepted, and has not started yet. ",
    Status.RUNNING: "This call is still running. ",
}
_UNKNOWN = " It may have had its effect: do not repeat it before a person has checked."

_BLOCKS = TypeAdapter(list[types.ContentBlock])


def _result(
    content: str | list[Any], structured: dict[str, Any], report: Report | None, *, error: bool = False
) -> Result:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    result = {"content": blocks, "structuredContent": structured, "isError": error}
    if report:
        result["_meta"] = {"toolcrib/call": {"id": report.id, "version": report.version, "digest": report.digest}}
    return result


def _of_blocks(value: Any, report: Report) -> Result | None:
    """A result of the form `{"content": [block, ...]}` is those blocks. Only their text is repeated beside them."""
    given = value.get("content") if isinstance(value, dict) and len(value) == 1 else None
    if not (given and isinstance(given, list) and all(isinstance(each, dict) and "type" in each for each in given)):
        return None
    try:
        blocks = _BLOCKS.validate_python(given, by_name=False)
    except ValidationError:
        return None
    if _BLOCKS.dump_python(blocks, mode="json", by_alias=True, exclude_unset=True) != given:
        return None  # It has more than blocks can carry, so it is data that only looks like them.
    text = "\n".join(block.text for block in blocks if isinstance(block, types.TextContent))
    shown = _BLOCKS.dump_python(blocks, mode="json", by_alias=True, exclude_none=True)
    return _result(shown, {"status": report.status, "callId": report.id, "text": text}, report)


def of_call(report: Report) -> Result:
    if report.status != Status.SUCCEEDED:
        return of_lookup(report)
    value = jsontext.loads(report.outcome)["result"] if report.outcome else None
    if blocks := _of_blocks(value, report):
        return blocks
    text = value if isinstance(value, str) else jsontext.dumps(value).decode()
    return _result(text, value if isinstance(value, dict) else {"result": value}, report)


def of_lookup(report: Report) -> Result:
    state: dict[str, Any] = {"status": report.status, "callId": report.id}
    if report.open:
        waits_on = {"pendingApprovalId": report.approval_id, "pendingUserInputId": report.input_id}
        state |= {key: value for key, value in waits_on.items() if value}
        return _result(_WAITING[report.status] + _FOLLOW.format(id=report.id), state, report)
    outcome = jsontext.loads(report.outcome) if report.outcome else {}
    if report.status == Status.SUCCEEDED:
        state["result"] = outcome.get("result")
        return _of_blocks(state["result"], report) or _result(jsontext.dumps(state).decode(), state, report)
    state["error"] = error = outcome["error"]
    text = f"{error['code']}: {error['message']}" + (_UNKNOWN if report.status == Status.OUTCOME_UNKNOWN else "")
    return _result(text, state, report, error=True)


def of_refusal(refusal: Refusal) -> Result:
    return _result(
        f"{refusal.code}: {refusal.message}", {"status": REFUSED, "error": refusal.as_json()}, None, error=True
    )
