import socket

import pytest
from standardwebhooks import Webhook

from tests.support.workspace import eventually, refused


def test_a_channel_gets_a_link_and_no_arguments(space, upstream):
    channel = space.post("channels/", {"name": "Chat", "url": f"json://{upstream.host}/secret-path"})
    tool = space.publish()
    call = space.agent_with(tool, "ask").call(tool, {"customer": "Ada Confidential"})
    [message] = eventually(lambda: upstream.received)
    assert f"/w/{space.workspace}/approvals/{call['approval_id']}/" in message.json()["message"]
    assert b"Confidential" not in message.body
    assert "secret-path" not in str([channel, space.get("channels/"), space.events()])


@pytest.mark.parametrize("url", ["syslog://", "https://127.0.0.1/", "slack://a/b/c?%74emplate=/etc/hosts", "json://"])
def test_a_channel_cannot_act_on_this_machine(space, url):
    with refused(400):
        space.post("channels/", {"name": "Chat", "url": url})


def test_neither_a_channel_nor_a_webhook_reaches_a_private_address(space):
    with socket.create_server(("127.0.0.2", 0)) as server:  # Loopback, but outside the stack's allowed network.
        server.setblocking(False)
        host = f"127.0.0.2:{server.getsockname()[1]}"
        tool = space.publish()
        agent = space.agent_with(tool, "ask")
        space.post("channels/", {"name": "Chat", "url": f"json://{host}/"})
        space.post("webhooks/", {"subject": agent.subject, "url": f"https://{host}/"})
        call = agent.call(tool)
        assert "private" in eventually(lambda: space.get("channels/")["results"][0]["last_error"])
        space.decide(call)
        assert "private" in eventually(lambda: space.get("webhooks/")["results"][0]["last_error"])
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_signed_webhook_tells_the_outcome_and_is_retried(space, upstream):
    upstream.reply = lambda request: (500 if len(upstream.received) == 1 else 200, {})
    tool = space.publish()
    agent = space.agent_with(tool, "ask")
    with refused(403):
        space.member("owner").post("webhooks/", {"subject": agent.subject, "url": upstream.url})
    hook = space.post("webhooks/", {"subject": agent.subject, "url": f"{upstream.url}/hook"})
    call = agent.call(tool, {"n": 1})
    space.decide(call)
    first, second = eventually(lambda: len(upstream.received) == 2 and upstream.received)
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    message = Webhook(hook["secret"]).verify(second.body, second.headers)
    assert (message["data"]["id"], message["data"]["result"]) == (call["id"], {"n": 1})
    assert hook["secret"] not in str(space.get("webhooks/"))
