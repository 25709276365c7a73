"""The story: publish, a refused call, a grant, an allowed call, an approved call, and the trail that they leave."""

import json
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from foundation.errors import Refusal
from toolcrib.client import Client
from toolcrib.demo import activity, providers
from toolcrib.demo.publishing import publish_example
from toolcrib.home import Home
from toolcrib.stack import background

QUOTE, PAY = "pkg:refunds:quote", "pkg:refunds:pay"


def tell(home: Home) -> None:
    with ExitStack() as running:
        _step("Start PostgreSQL, Valkey, the web server and Celery workers")
        is_ours = not (home.credentials.exists() and background.is_ready(Client.saved(home).url))
        if is_ours:
            allowed = {"TOOLCRIB_EGRESS_ALLOW": "default=127.0.0.1/32"}
            running.enter_context(background.running(home, background.free_port(), allowed))
        _say(f"{'Running' if is_ours else 'Already running'} in {home.path}")
        owner, world = Client.saved(home), running.enter_context(providers.serving())
        agent = activity.new_agent(owner, "Support assistant")
        paid = _main_job(owner, owner.using(agent["token"]), agent["subject"], world, is_ours)
        _trail(owner, paid)
        if is_ours:
            _step("More to look at")
            activity.leave(owner, agent, world)
            _say("A second agent's session, budgets, a paid job, an export, and requests that wait for you.")
            _say("The demo's shop stops with the demo, so from now on only `quote` can succeed.")
    _next_steps(home, agent["token"], None if is_ours else owner.url)


def _main_job(owner: Client, agent: Client, subject: str, world: providers.Providers, is_ours: bool) -> Any:
    _step("An author publishes a package, with a secret")
    published = publish_example(owner, "refunds", {"shop_url": world.url, "shop_token": world.token})
    _say(f"refunds {published['version']}, {published['digest']}")
    _say(f"Tools: {', '.join(published['tools'])}")

    _step("An agent with no grant is refused")
    returned = {"price": 480, "daysSincePurchase": 45}
    refusal = agent.request("POST", "calls/", {"tool": QUOTE, "arguments": returned})
    if refusal.status != 403:
        raise Refusal(f"The call should be refused with 403, but got {refusal.status}.")
    _say("403 {code}: {message}".format(**refusal.json()["error"]))

    _step("The owner grants it two tools")
    for tool in (QUOTE, PAY):
        _say("{mode:5} {tool}".format(**owner.post("grants/", {"subject": subject, "tool": tool})))

    _step("An allowed call runs at once")
    quote = _shown(agent.call(QUOTE, returned), "succeeded")

    _step("A call that moves money waits for a person")
    call = _shown(agent.call(PAY, {"order": "A-1042", **quote["result"]}), "pending_approval")
    approval = owner.get(f"approvals/{call['approval_id']}/")
    _say(f"{approval['caller_name']} asks to call {approval['tool']} with {json.dumps(approval['arguments'])}")

    _step("The owner approves, and it runs once")
    owner.post(f"approvals/{approval['id']}/decision/", {"decision": "approve", "reason": "The desk came back."})
    paid = agent.get(f"calls/{call['id']}/?wait=30")
    if not is_ours and paid["error"] and paid["error"]["code"] == "egress_denied":
        _say("The sandbox stopped it: the running stack lets no tool reach loopback, where the demo's shop is.")
        return paid
    _shown(paid, "succeeded")
    _say(f"The shop received {world.refunds['A-1042']}")
    return paid


def _trail(owner: Client, call: Any) -> None:
    _step("Every step is in the audit log")
    for event in owner.all(f"audit/events/?call={call['id']}"):
        _say(f"{event['time'][11:23]}  {event['type']:19} by {event['actor']}")
    _step("The call's receipt verifies offline, against the log's public key")
    with tempfile.TemporaryDirectory() as folder:
        receipt = Path(folder, "receipt.json")
        receipt.write_bytes(activity.receipt_of(owner, call["id"]))
        key = owner.get("audit/key/")["key"]
        command = [*background.TOOLCRIB, "verify", str(receipt), "--key", key]
        verified = subprocess.run(command, capture_output=True, text=True, check=False)
    if verified.returncode:
        raise Refusal(f"The receipt did not verify: {verified.stderr}")
    for line in verified.stdout.splitlines():
        _say(line)


def _next_steps(home: Home, token: str, running_at: str | None) -> None:
    url = running_at or "http://127.0.0.1:8400"
    click.secho("\nOpen the pages", bold=True)
    if running_at is None:
        program = Path(sys.executable).with_name("toolcrib")
        _say(f"Run:      {shlex.join([str(program), 'up', '--home', str(home.path)])}")
    _say(f"Go to:    {url}/admin/ and {url}/w/default/approvals/")
    _say(f"Sign in:  with the email and password in {home.credentials}")
    click.secho("\nConnect an MCP client, as the demo's agent", bold=True)
    server = {"type": "http", "url": f"{url}/mcp/", "headers": {"Authorization": f"Bearer {token}"}}
    _say(json.dumps({"mcpServers": {"toolcrib": server}}))
    _say('Then ask it: "What is the refund for a 480 euro desk that was bought 45 days ago?"')


def _step(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _say(text: str) -> None:
    click.echo(f"  {text}")


def _shown(call: Any, status: str) -> Any:
    if call["status"] != status:
        raise Refusal(f"The call of {call['tool']} should be {status}, but is {call['status']}: {call['error']}")
    if usage := call["usage"]:
        _say(f"{status}: {json.dumps(call['result'])}")
        _say(f"It took {usage['cpu_ms']:.1f} ms of CPU and {usage['peak_memory_bytes'] / 2**20:.1f} MB of memory")
    else:
        _say(status)
    return call
