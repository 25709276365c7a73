import json
import shutil

from django.conf import settings

from runtime.sandbox import bundling
from tests.support.authoring import npm_install, toolcrib, toolcrib_json

EXAMPLES = settings.RESOURCES_DIR / "examples"


def test_text_tools_take_text_that_looks_like_an_option():
    assert (
        toolcrib_json("run", EXAMPLES / "text-tools", "wrap", {"text": "--help me please", "width": 10})
        == "--help me\nplease"
    )


def test_tickets(upstream, monkeypatch):
    monkeypatch.setenv("TOOLCRIB_EGRESS_ALLOW", "127.0.0.1/32")
    monkeypatch.setenv("TOOLCRIB_RUN_SECRET_DESK_URL", f"{upstream.url}/api/")
    monkeypatch.setenv("TOOLCRIB_RUN_SECRET_DESK_TOKEN", "token-123456")
    upstream.reply = lambda request: [{"number": 7}]
    assert toolcrib_json("run", EXAMPLES / "tickets", "search", {"project": "OPS", "text": "printer"}) == [
        {"number": 7}
    ]
    toolcrib("run", EXAMPLES / "tickets", "comment", {"project": "OPS", "number": 7, "text": "Fixed."})
    search, comment = upstream.received
    assert (search.path, search.headers["authorization"]) == (
        "/api/projects/OPS/tickets?q=printer",
        "Bearer token-123456",
    )
    assert (comment.path, comment.json()) == ("/api/projects/OPS/tickets/7/comments", {"text": "Fixed."})


def test_shipping_quote(tmp_path, space, pytestconfig):
    source = EXAMPLES / "shipping-quote"
    folder = shutil.copytree(source, tmp_path / "copy", ignore=shutil.ignore_patterns("node_modules"))
    assert json.loads((folder / "package.json").read_text())["dependencies"] == bundling.DEPENDENCIES
    npm_install(folder, pytestconfig)
    quote, label = toolcrib_json("push", folder, "--publish", "--json", space=space)["tools"]
    agent = space.agent_with(quote)
    assert "at most 10 kg" in agent.call(quote, {"kg": 11, "service": "express"})["error"]["message"]
    space.grant(agent, label, "allow")
    waiting = agent.call(label, {"parcel": {"kg": 1}, "maxCents": 600})
    assert waiting["status"] == "pending_approval"
    space.decide(waiting)
    assert agent.outcome(waiting)["result"] == {"label": f"LBL-{waiting['id']}", "cents": 570}
