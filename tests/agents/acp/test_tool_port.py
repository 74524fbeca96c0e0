import contextlib

import requests

from symphony.agents.acp.tool_port import ToolPort
from symphony.agents.mcp import ToolServer
from symphony.trackers.base import ToolResult

CALL = {"id": 1, "method": "tools/call", "params": {"name": "ping"}}


def test_the_port_answers_only_its_own_run(bench):
    calls = []
    tools = ToolServer([], lambda call: (calls.append(call.name), call.reply(ToolResult(True, "pong"))))

    def post(url, authorization, **content):
        responses, headers = [], {"Authorization": authorization}
        bench.loop.in_thread(lambda: requests.post(url, headers=headers, timeout=30, **content), responses.append)
        bench.wait(lambda: responses)
        return responses[0]

    with (
        contextlib.closing(ToolPort(tools, bench.loop)) as ours,
        contextlib.closing(ToolPort(tools, bench.loop)) as other,
    ):
        url = ours.declaration(speaks_http=True)["url"]
        assert [post(url, given, json=CALL).status_code for given in (None, "é", other.authorization)] == [403] * 3
        assert post(url, ours.authorization, data="[").status_code == 400
        assert post(url, ours.authorization, json={"method": "notifications/initialized"}).status_code == 202
        assert not calls
        assert post(url, ours.authorization, json=CALL).json()["result"]["content"][0]["text"] == "pong"
    assert ours.fileno() == -1
