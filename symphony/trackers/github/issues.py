"""Issues as GitHub's API has them. Gitea's follows it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from symphony.http.payload import Node, label_names, name, optional_text, rows, text, utc
from symphony.http.services import is_bot, login_of, since_query
from symphony.issue import Comment, Issue
from symphony.trackers import writes
from symphony.trackers.base import Write
from symphony.trackers.github import tool as github_tool
from symphony.trackers.hosted.numbered import NUMBER, NumberedTracker
from symphony.trackers.tools import RestCall


class RepositoryIssues(NumberedTracker):
    """A tracker whose API for issues is GitHub's, or follows it."""

    open_state = "open"
    id_key = name_key = "number"
    native_keys: tuple[str, ...]  # those of a record that a prompt gets
    _repo: str  # owner/name

    @abstractmethod
    def _is_ours(self, node: Node) -> bool: ...

    @abstractmethod
    def _call(self, arguments: object) -> RestCall: ...

    @property
    def _root(self) -> str:
        return f"/repos/{self._repo}"

    def _repository(self) -> Node:
        reply = self._cache.get(self._root, allow=[404])
        if reply.status == 404:
            raise self._not_found()
        return dict(reply.body)

    def _nodes(self, ids: Sequence[str]) -> list[Node]:
        replies = [self._cache.get(f"{self._root}/issues/{id}", allow=[404, 410]) for id in ids if NUMBER.fullmatch(id)]
        if any(reply.status == 404 for reply in replies):
            self._repository()  # a token that has lost the repository gets the same answer
        return [reply.body for reply in replies if reply.status < 400]

    def _issue(self, node: Node) -> Issue | None:
        if node.get("pull_request") is not None:
            return None
        number, updated_at = name(node["number"]), utc(node.get("updated_at"))
        people = rows(node.get("assignees") or ([node["assignee"]] if node.get("assignee") else []))
        assignees, count = [name(person["login"]) for person in people], node.get("comments")
        labels = (label if isinstance(label, str) else label["name"] for label in self.client.rows_in(node["labels"]))
        self._author(node)  # a malformed author is a problem of this issue alone
        return Issue(
            id=number,
            identifier=self._called(number),
            title=text(node["title"]),
            state=name(node["state"]),
            description=optional_text(node.get("body")),
            url=optional_text(node.get("html_url")),
            labels=label_names(labels),
            created_at=utc(node.get("created_at")),
            updated_at=updated_at,
            assignee_id=assignees[0] if assignees else None,
            native_ref={key: node.get(key) for key in self.native_keys} | {"repo": self._repo},
            refusal=self._refusal(assignees),
            activity=None if count is None else f"{count}@{updated_at}",
        )

    def _author(self, node: Node) -> str | None:
        return optional_text(node.get("original_author")) or login_of(node) or None

    def _comments(self, issue_id: str, since: str | None) -> list[Comment]:
        nodes = self._rows(f"{self._root}/issues/{int(issue_id)}/comments", since_query(since))
        self._learn_members(nodes)
        return list(map(self._remark, nodes))

    def _remark(self, node: Node) -> Comment:
        trusted = self._by_member(node) and not is_bot(node.get("user")) and not node.get("performed_via_github_app")
        created_at = name(utc(node["created_at"]))
        return Comment(name(node["id"]), text(node["body"] or ""), self._author(node), created_at, trusted)

    def _comment(self, issue_id: str, text: str, marker: str) -> Comment:
        path = f"{self._root}/issues/{int(issue_id)}/comments"
        return self._remark(self.client.request("POST", path, body={"body": text}).body)

    def _require_allowed(self, arguments: object) -> None:
        github_tool.require_allowed(self._call(arguments), self.client, self._is_known_issue)

    def _is_known_issue(self, root: str, number: str) -> bool:
        """Whether a number below this path is one that has been read as an issue."""
        is_read = number in self._memory.issues or self._fetched.get(number) is not None
        return is_read and root.lower() == self._root.lower()

    def _write(self, arguments: object, issue: Issue) -> Write:
        call = self._call(arguments)
        return writes.NOTHING if call.method == "GET" else github_tool.write(call)

    def _filed(self, arguments: object, shown: Node) -> Iterator[str]:
        if self._is_ours(shown["body"]):
            yield name(shown["body"]["number"])
