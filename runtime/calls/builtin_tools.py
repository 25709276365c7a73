"""Read-only built-in tools. Each answers with the responsible person's authority, in the call's workspace alone."""

from typing import Any

from registry.grants.selectors import callable_tools
from registry.manifest import Action
from runtime.calls import selectors, usage
from runtime.calls.builtins import Context, builtin
from runtime.calls.states import Status
from workspaces import callers
from workspaces.selectors import members


def _read(name: str, description: str, **properties: Any) -> Action:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return Action(id=name, description=description, input_schema=schema, read_only=True)


@builtin(_read("gateway_members_list", "List the workspace's members and their roles."))
def list_members(context: Context, arguments: dict[str, Any]) -> Any:
    found = members(context.actor.person).filter(workspace=context.workspace).order_by("person__email")
    rows = [{"subject": each.ref, "email": each.person.email, "roles": vars(each)["roles"]} for each in found]
    return {"members": rows}


@builtin(_read("gateway_tools_list", "List the tools that the caller may call."))
def list_tools(context: Context, arguments: dict[str, Any]) -> Any:
    work = context.work
    granted = callable_tools(callers.resume(work.workspace_id, work.subject_id, work.person_id, None, None))
    return {
        "tools": [
            {"name": tool.name, "description": tool.action.description, "version": tool.version, "mode": ruling.mode}
            for tool, ruling in granted
        ]
    }


@builtin(
    _read(
        "gateway_calls_list",
        "List the latest calls for which the responsible person is responsible, without arguments or results.",
        status={"enum": Status.values},
        limit={"type": "integer", "minimum": 1, "maximum": 200, "default": 20},
    )
)
def list_calls(context: Context, arguments: dict[str, Any]) -> Any:
    found = selectors.own_calls(context.actor).filter(workspace=context.workspace)
    found = found.filter(status=arguments["status"]) if "status" in arguments else found
    latest = found.order_by("-pk").values_list("pk", "tool__name", "status", "created_at")[
        : int(arguments.get("limit", 20))
    ]
    return {
        "calls": [
            {"id": str(pk), "tool": tool, "status": status, "time": time.isoformat()}
            for pk, tool, status, time in latest
        ]
    }


@builtin(
    _read(
        "gateway_usage_get",
        "Get calls, CPU, wall time, memory and network use, as far as the responsible person may see them.",
        groupBy={"type": "array", "items": {"enum": list(usage.DIMENSIONS)}, "uniqueItems": True},
        interval={"enum": list(usage.INTERVALS)},
        days={"type": "integer", "minimum": 1, "maximum": 400, "default": 30},
    )
)
def get_usage(context: Context, arguments: dict[str, Any]) -> Any:
    since = usage.days_ago(arguments.get("days", 30))
    return usage.summarize(
        context.actor, context.workspace, arguments.get("groupBy", []), arguments.get("interval"), since
    )
