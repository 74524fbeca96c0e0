"""The arguments that several commands take."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from symphony.cli.project import Project
from symphony.errors import Refused, SymphonyError, UnknownIssue
from symphony.journal import durable
from symphony.journal.layout import issue_key
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.runs import Described
from symphony.status.keys import key_prefix
from symphony.status.model import read_status, read_waiting
from symphony.status.names import Ambiguous, find_named, spelling_meant
from symphony.status.replay import read_record
from symphony.text import one_line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from symphony.issue import Issue

MAX_INPUT_BYTES = 2**20
# The shells' completion scripts split and expand what they are given.
_PLAIN_WORD = re.compile(r"\w[\w./#-]*")


def complete_identifier(context: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """From the state directory alone: a key press does not wait for the tracker."""
    from click.shell_completion import CompletionItem

    titles = {}
    with contextlib.suppress(SymphonyError, OSError):
        folder = Project(context).state
        body = read_status(folder)
        rows = *body["recent_runs"], *body["running"], *read_waiting(folder)
        titles = {row["issue_identifier"]: row["title"] for row in rows}
    return [
        CompletionItem(name, help=one_line(title))
        for name, title in titles.items()
        if name.casefold().startswith(start.casefold()) and _PLAIN_WORD.fullmatch(name)
    ]


identifier_argument = click.argument("identifier", metavar="ID", shell_complete=complete_identifier)
optional_identifier = click.argument("identifier", metavar="[ID]", required=False, shell_complete=complete_identifier)
text_argument = click.argument("words", metavar="TEXT", nargs=-1, required=True)


def text_of(words: Sequence[str]) -> str:
    """The words as one text, or standard input where they are just a dash."""
    if list(words) != ["-"]:
        return " ".join(words).encode(errors="surrogateescape").decode(errors="replace")
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise Refused(f"Standard input holds more than {MAX_INPUT_BYTES:,} bytes. Give a shorter text.")
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").rstrip("\n")


def find_on_tracker(project: Project, identifier: str) -> Issue:
    found = {issue.identifier: issue for issue in reversed(project.tracker.find([identifier]))}
    if not found:
        raise UnknownIssue(f"The tracker has no issue {identifier} that this workflow can see. Check the identifier.")
    return found[spelling_meant(identifier, found)]


def find_unseen(project: Project, identifier: str) -> tuple[Issue, str]:
    """An issue and its key. The daemon keeps nothing of one that has never been active."""
    try:
        issue = find_on_tracker(project, identifier)
    except (UnknownIssue, Ambiguous):
        raise
    except SymphonyError as error:
        raise SymphonyError(f"{identifier} has never run, and the tracker cannot be asked: {error}") from error
    return issue, issue_key(key_prefix(project.state, project.tracker), issue.id)


def look_up(project: Project, identifier: str) -> tuple[Issue, str] | None:
    """The issue and its key, if only the tracker knows it. After None, the state folder finds it by `identifier`.

    Unless the state has this very spelling, the tracker is asked: it may have a closer one, or a new name.
    """
    folder, known = project.state, None
    with contextlib.suppress(UnknownIssue):
        known = find_named(folder, identifier)
    if known and known.identifier == identifier:
        return None
    try:
        issue, key = find_unseen(project, identifier)
    except SymphonyError as error:
        if not known or isinstance(error, Ambiguous):
            raise
        return None
    if known and known.key == key:
        return None
    if not (files := folder.find(key)):
        return issue, key
    # It was renamed while no daemon watched it. The state stays as recorded, since a change of that is news.
    record = read_record(files)
    Journal(files.journal, IssueEntry).append([Described.of(dataclasses.replace(issue, state=record.state))])
    with durable.writing(folder.names):
        folder.link_name(issue.identifier, key)
    return None


def require_known(project: Project, identifier: str) -> None:
    """For a command that means nothing to an issue that the daemon has never seen, and must not hit its namesake."""
    try:
        unseen = look_up(project, identifier)
    except Ambiguous:
        raise
    except SymphonyError:
        return  # the command itself says that the state has no such issue
    if unseen:
        raise UnknownIssue(f"Symphony has yet to work on {unseen[0].identifier}. `symphonyctl show` says why.")
