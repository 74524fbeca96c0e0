"""What the HTTP and browser tests share: a real daemon that serves, and steps for its agents."""

from symphony.web.access import new_token
from tests.support.stage import until

WAIT = ["sleep", 600]


def ask(question):
    return ["tool", "ask_human", {"question": question}]


def request_approval(command):
    return ["ask", "item/commandExecution/requestApproval", {"command": command}]


def serve(stage):
    """Starts the daemon, and returns its address and a token."""
    stage.start(http=True)
    until("the API answers", stage.api)
    return f"http://127.0.0.1:{stage.port}", new_token(stage.state)


def decisions(stage, workspace, count):
    return [event["reply"]["result"]["decision"] for event in stage.wait("answer", workspace, count)]
