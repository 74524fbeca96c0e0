"""The manual's examples of hooks.on_attention, with stand-ins for the chat server and the desktop."""

import http.server
import json
import re
from pathlib import Path

import yaml

from tests.support.stage import PATIENCE_S, until
from tests.web.fleet import ask

MANUAL = (Path(__file__).parents[2] / "docs/operating.md").read_text(encoding="utf-8")
CHAT, DESKTOP = map(yaml.safe_load, re.findall(r"```yaml\n(hooks:.*?)```", MANUAL, re.S))
QUESTION = '--help <!channel> "$(id)"?'


def start_asking(stage, example):
    stage.plan(stage.linear.add(), [ask(QUESTION)])
    stage.configure(**example)
    stage.start()


def test_the_chat_example_posts_the_question_as_text(stage):
    posted = []

    class Chat(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Chat) as server:
        server.timeout = PATIENCE_S
        stage.env |= {"CHAT_WEBHOOK_URL": f"http://127.0.0.1:{server.server_port}/", "no_proxy": "127.0.0.1"}
        start_asking(stage, CHAT)
        server.handle_request()
    assert posted[0]["text"].startswith('ENG-1 --help &lt;!channel&gt; "$(id)"? https://')


def test_the_desktop_example_passes_the_question_as_one_argument(stage):
    program, shown = stage.folder / "notify-send", stage.folder / "shown"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$TEST_STAGE/shown"\n')
    program.chmod(0o700)
    (stage.folder / "home/.bash_profile").write_text('PATH="$TEST_STAGE:$PATH"\n')
    start_asking(stage, DESKTOP)
    until("the notification is shown", lambda: shown.exists() and shown.read_text().count("\n") == 3)
    assert shown.read_text().splitlines() == ["--", "Symphony ENG-1", QUESTION]
