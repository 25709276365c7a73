"""`toolcrib demo`."""

from tests.support.processes import toolcrib


def test_the_demo_tells_its_story_twice_in_one_home(tmp_path):
    for _ in range(2):
        told = toolcrib("demo", "--home", tmp_path).stdout
        steps = ("403 not_permitted", "pending_approval", "The shop received", "call.finished", "mcpServers")
        assert [step for step in steps if step not in told] == []
