"""Every built-in tool."""

from typing import Any

from benchmarks.wide.tour import Tour, new_name
from registry import builtins

_PACKAGES = "gateway_capability_packages_"


def visit(tour: Tour) -> None:
    agent, name = tour.gateway.agent_with(list(builtins.declared())), new_name()

    def use(tool: str, **arguments: Any) -> Any:
        """One that needs approval is timed until it has run, with an approver who answers at once."""
        with tour.timing(tool):
            call = agent.call(tool, arguments)
            if approval := call.get("approval_id"):
                if tool.endswith("publish"):
                    tour.route("GET approvals/{id}/proposal/", approval)
                tour.owner.post(f"approvals/{approval}/decision/", {"decision": "approve"})
                call = agent.get(f"calls/{call['id']}/?wait=60")
        if call["status"] != "succeeded":
            raise RuntimeError(f"{tool} is {call['status']}: {call['error']}")
        return call["result"]

    for tool in ("members_list", "tools_list", "calls_list", "usage_get", "docs_get", "examples_list"):
        use(f"gateway_{tool}")
    use("gateway_examples_get", id="tickets")
    use(f"{_PACKAGES}validate", **tour.upload(name, "1"))
    use(f"{_PACKAGES}create", **tour.upload(name, "1"))
    use(f"{_PACKAGES}update", packageId=name, **tour.upload(name, "2"))
    use(f"{_PACKAGES}list")
    use(f"{_PACKAGES}set_secret", packageId=name, secretName="KEY", value=new_name())
    use(f"{_PACKAGES}test", packageId=name, action="a0", params={"text": "a"})
    for verb in ("get", "publish", "disable", "delete"):
        use(_PACKAGES + verb, packageId=name)
