"""The routes that act: symphonyctl's commands, under the same names."""

from __future__ import annotations

import time

import msgspec
from flask import Blueprint, Response

from symphony.control import commands, reviews
from symphony.control.restore import restore as restore_workspace
from symphony.journal.layout import StateFolder
from symphony.times import clock_time
from symphony.web.guard import open_on_loopback
from symphony.web.messages import BadRequest, body_fields, reply
from symphony.workflow.loader import load_workflow


def routes(folder: StateFolder, workflow_path: str) -> Blueprint:
    controls = Blueprint("controls", __name__, url_prefix="/api/v1")

    @controls.post("/refresh")
    @open_on_loopback
    def refresh() -> Response:
        commands.refresh(folder)
        # The daemon merges requests, but no reply waits to hear whether it did.
        body = {"queued": True, "coalesced": False, "requested_at": clock_time(time.time())}
        return reply(body | {"operations": ["poll", "reconcile"]}, 202)

    @controls.post("/-/say")
    def say() -> Response:
        fields = body_fields(("issue", "text"), issue=str, text=str, question=str)
        return _done(commands.say(folder, fields["issue"], fields["text"], fields.get("question")))

    @controls.post("/-/<any(approve,deny):verdict>")
    def settle(verdict: str) -> Response:
        fields = body_fields(("issue",), issue=str, request=str)
        approved = verdict == "approve"
        return _done(commands.settle(folder, fields["issue"], approved=approved, request=fields.get("request")))

    @controls.post("/-/merge")
    def merge() -> Response:
        fields = body_fields(("issue",), issue=str, head=str)
        return _done(reviews.merge(folder, fields["issue"], fields.get("head", reviews.NO_HEAD)))

    @controls.post("/-/rework")
    def rework() -> Response:
        fields = body_fields(("issue",), issue=str, head=str, text=str, remarks=list)
        try:
            remarks = msgspec.convert(fields.get("remarks", []), list[reviews.LineRemark])
        except msgspec.ValidationError as error:
            raise BadRequest(f"`remarks` must be a list of {{path, line, text, side}}: {str(error)[:200]}.") from error
        head = fields.get("head", reviews.NO_HEAD)
        return _done(reviews.rework(folder, fields["issue"], fields.get("text", ""), remarks, head))

    @controls.post("/-/pause")
    def pause() -> Response:
        return _done(commands.pause(folder, body_fields(issue=str).get("issue")))

    @controls.post("/-/resume")
    def resume() -> Response:
        fields = body_fields(issue=str, only=str)
        return _done(commands.resume(folder, fields.get("issue"), fields.get("only")))

    @controls.post("/-/retry")
    def retry() -> Response:
        fields = body_fields(("issue",), issue=str, host=str)
        return _done(commands.retry(folder, fields["issue"], fields.get("host")))

    @controls.post("/-/restore")
    def restore() -> Response:
        identifier = body_fields(("issue",), issue=str)["issue"]
        return _done(restore_workspace(load_workflow(workflow_path), folder, identifier))

    @controls.post("/-/stop")
    def stop() -> Response:
        drain = body_fields(drain=bool).get("drain", False)
        response = _done(f"The daemon is {'draining' if drain else 'stopping'}.", 202)
        response.call_on_close(lambda: commands.stop(folder, drain=drain))  # an idle daemon would exit before replying
        return response

    @controls.post("/-/restart")
    def restart() -> Response:
        """This process is what gets replaced, so it cannot wait for the result."""
        body_fields()
        request = commands.ask_restart(folder)
        return reply({"message": "The daemon restarts, if the installed code can start.", "request": request}, 202)

    return controls


def _done(message: str, status: int = 200) -> Response:
    return reply({"message": message}, status)
