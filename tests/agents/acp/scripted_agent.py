"""A small ACP agent. Its argument overrides its traits, and a prompt that is a JSON list is a list of steps."""

import json
import os
import subprocess
import sys
from pathlib import Path

TRAITS = {"version": 1, "capabilities": {"loadSession": True}, "options": [], "refuses": {}} | json.loads(sys.argv[1])
SESSION = Path(os.environ["XDG_DATA_HOME"], "session")
received, servers = [], []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    received.append(json.loads(sys.stdin.readline() or sys.exit()))
    return received[-1]


def update(fields, session="s:1"):
    send(method="session/update", params={"sessionId": session, "update": fields})


def say(text, session="s:1"):
    update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}, session)


def call_tool(name):
    (server,) = servers
    env = os.environ | {each["name"]: each["value"] for each in server["env"]}
    pipe = subprocess.PIPE
    with subprocess.Popen([server["command"], *server["args"]], env=env, stdin=pipe, stdout=pipe, text=True) as bridge:
        print(json.dumps({"method": "notifications/initialized"}), file=bridge.stdin)
        print(json.dumps({"id": 1, "method": "tools/call", "params": {"name": name}}), file=bridge.stdin, flush=True)
        while "result" not in (message := json.loads(bridge.stdout.readline())):
            pass
    say(message["result"]["content"][0]["text"])


def take_turn(request, text):
    for step, *given in json.loads(text) if text.startswith("[") else [["say", text]]:
        if step == "end":
            return given[0]
        if step == "ask":
            send(id=request["id"], method=given[0], params=given[1])
            say(json.dumps(receive()))
        elif step == "run":
            say(
                subprocess.run(given[0], shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
            )
        elif step == "received":
            say(json.dumps(received))
        else:
            {"say": say, "update": update, "tool": call_tool, "wait": receive, "exit": sys.exit}[step](*given)
    return {"result": {"stopReason": "end_turn"}}


def answer(request):
    method, params = request["method"], request["params"]
    servers[:] = params.get("mcpServers", servers)
    if method in TRAITS["refuses"]:
        return {"error": TRAITS["refuses"][method]}
    if method == "initialize":
        return {"result": {"protocolVersion": TRAITS["version"], "agentCapabilities": TRAITS["capabilities"]}}
    if method == "session/prompt":
        return take_turn(request, params["prompt"][0]["text"])
    if method == "session/new":
        SESSION.touch()
    elif not SESSION.exists():
        return {"error": {"code": -32002, "message": "Resource not found"}}
    elif method == "session/load":
        say("from the history")
    return {"result": {"sessionId": "s:1", "configOptions": TRAITS["options"]}}


print("a banner that is no JSON", flush=True)
while True:
    if "id" in (request := receive()):
        send(id=request["id"], **answer(request))
