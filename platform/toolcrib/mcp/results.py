"""Calls and refusals as MCP results, worded for the model that reads them."""

from typing import Any

from mcp import types

from foundation import jsontext
from foundation.errors import Refusal
from runtime.calls.reports import Report
from runtime.calls.states import Status

REFUSED = "refused"

_FOLLOW = 'Do not call the tool again. Call gateway_calls_get with {{"callId": "{id}", "wait": 45}} for the outcome.'
_WAITING: dict[str, str] = {
    Status.PENDING_APPROVAL: "This call is waiting for a person's approval, and has not run. Tell the user. ",
    Status.PENDING_USER_INPUT: "This call is waiting for a person's answer. Tell the user. ",
    Status.QUEUED: "This call was accepted, and has not started yet. ",
    Status.RUNNING: "This call is still running. ",
}
_UNKNOWN = " It may have had its effect: do not repeat it before a person has checked."


def _result(
    text: str, structured: dict[str, Any], report: Report | None, *, error: bool = False
) -> types.CallToolResult:
    meta = report and {"toolcrib/call": {"id": report.id, "version": report.version, "digest": report.digest}}
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=structured, is_error=error, _meta=meta
    )


def of_call(report: Report) -> types.CallToolResult:
    if report.status != Status.SUCCEEDED:
        return of_lookup(report)
    value = jsontext.loads(report.outcome)["result"] if report.outcome else None
    text = value if isinstance(value, str) else jsontext.dumps(value).decode()
    return _result(text, value if isinstance(value, dict) else {"result": value}, report)


def of_lookup(report: Report) -> types.CallToolResult:
    state: dict[str, Any] = {"status": report.status, "callId": report.id}
    if report.open:
        waits_on = {"pendingApprovalId": report.approval_id, "pendingUserInputId": report.input_id}
        state |= {key: value for key, value in waits_on.items() if value}
        return _result(_WAITING[report.status] + _FOLLOW.format(id=report.id), state, report)
    outcome = jsontext.loads(report.outcome) if report.outcome else {}
    if report.status == Status.SUCCEEDED:
        state["result"] = outcome.get("result")
        return _result(jsontext.dumps(state).decode(), state, report)
    state["error"] = error = outcome["error"]
    text = f"{error['code']}: {error['message']}" + (_UNKNOWN if report.status == Status.OUTCOME_UNKNOWN else "")
    return _result(text, state, report, error=True)


def of_refusal(refusal: Refusal) -> types.CallToolResult:
    return _result(
        f"{refusal.code}: {refusal.message}", {"status": REFUSED, "error": refusal.as_json()}, None, error=True
    )
