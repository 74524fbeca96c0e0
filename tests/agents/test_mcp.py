from symphony.agents.mcp import ToolServer
from symphony.trackers.base import Tool, ToolResult


def test_a_call_is_answered_once_its_tool_has_replied():
    calls, replies = [], []
    server = ToolServer([Tool("snooze", "Waits.", {"type": "object"})], calls.append)
    server.handle({"id": 0, "method": "tools/call", "params": {"name": "snooze"}}, replies.append)
    assert (calls[0].name, calls[0].arguments, replies) == ("snooze", {}, [])
    calls[0].reply(ToolResult(False, "No."))
    content = [{"type": "text", "text": "No."}]
    assert replies == [{"jsonrpc": "2.0", "id": 0, "result": {"content": content, "isError": True}}]


def test_a_notification_runs_no_tool_and_an_unknown_method_is_refused():
    calls, replies = [], []
    for message in ({"method": "tools/call"}, {"id": 1, "result": {}}, {"id": 2, "method": "resources/list"}):
        ToolServer([], calls.append).handle(message, replies.append)
    assert not calls and replies[:2] == [None, None] and replies[2]["error"]["code"] == -32601
