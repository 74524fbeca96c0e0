"""Pull requests as GitHub's API has them. Gitea's follows it."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace

from symphony.forges.rest import RestForge, check_id, segment
from symphony.http.payload import Node, name, optional_text, text, utc
from symphony.http.services import login_of
from symphony.model.change import Check, CheckState, PullRequest, PullState, Remark, Review, Role, Verdict

_VERDICTS = {
    "APPROVED": Verdict.APPROVED,
    "CHANGES_REQUESTED": Verdict.CHANGES_REQUESTED,
    "REQUEST_CHANGES": Verdict.CHANGES_REQUESTED,
}
_STATUS_STATES = {
    **dict.fromkeys(("success", "skipped"), CheckState.PASSED),
    **dict.fromkeys(("failure", "error", "warning"), CheckState.FAILED),
}


class PullsForge(RestForge):
    """A forge whose API for pull requests is GitHub's, or follows it."""

    @abstractmethod
    def _is_member(self, node: Node) -> bool:
        """Of the author of a comment or review."""

    @abstractmethod
    def _line_comments(self, number: int, reviews: list[Node]) -> list[Node]: ...

    @abstractmethod
    def _line(self, comment: Node) -> int | None: ...

    def _repository_path(self) -> str:
        return f"/repos/{self._project}"

    def _path(self, below: str) -> str:
        return f"{self._repository_path()}/{below}"

    def _pull_path(self, number: int) -> str:
        return self._path(f"pulls/{number:d}")

    def _comments_path(self, number: int) -> str:
        return self._path(f"issues/{number:d}/comments")

    def _branch_path(self, branch: str) -> str:
        return self._path(f"branches/{segment(branch)}")

    def _branch_of(self, node: Node) -> str:
        return name(node["head"]["ref"])

    def _is_from(self, node: Node, branch: str) -> bool:
        """A stranger's fork can have a branch of the same name."""
        return self._branch_of(node) == branch and (node["head"]["repo"] or {}).get("id") == node["base"]["repo"]["id"]

    def _outline(self, node: Node) -> PullRequest:
        merged = bool(node["merged_at"])
        return PullRequest(
            number=int(node["number"]),
            url=text(node["html_url"]),
            state=PullState.MERGED if merged else PullState(node["state"]),
            branch=self._branch_of(node),
            base=name(node["base"]["ref"]),
            head=name(node["head"]["sha"]),
            draft=bool(node.get("draft")),
            merge_commit=optional_text(node.get("merge_commit_sha")) if merged else None,  # else it is a trial
        )

    def _detailed(self, node: Node) -> PullRequest:
        number = node["number"]
        listed = self.client.rows(f"{self._pull_path(number)}/reviews")
        reviews = [review for review in listed if review["state"] not in ("PENDING", "REQUEST_REVIEW")]
        states = {review["id"]: review["state"] for review in listed}
        remarks = [self._remark("review", review, review["state"]) for review in reviews]
        remarks += (self._remark("comment", comment) for comment in self.client.rows(self._comments_path(number)))
        for comment in self._line_comments(number, reviews):
            if (state := states.get(comment["pull_request_review_id"])) != "PENDING":
                remarks.append(replace(self._remark("line", comment, state), line=self._line(comment)))
        remarks = sorted((remark for remark in remarks if remark.text.strip()), key=lambda remark: remark.created_at)
        return replace(self._outline(node), reviews=self._standing(reviews), remarks=tuple(remarks))

    def _standing(self, reviews: list[Node]) -> tuple[Review, ...]:
        verdicts = (review for review in reviews if review["state"] in (*_VERDICTS, "DISMISSED"))
        latest = {login_of(review): review for review in sorted(verdicts, key=lambda row: (_time(row), row["id"]))}
        return tuple(
            Review(
                id=f"review:{name(review['id'])}",
                author=author,
                role=self._verdict_role(review),
                verdict=_VERDICTS[review["state"]],
                head=optional_text(review["commit_id"]),
            )
            for author, review in latest.items()
            if review["state"] in _VERDICTS and not review.get("dismissed")
        )

    def _verdict_role(self, review: Node) -> Role:
        return self._author_role(review)

    def _author_role(self, node: Node) -> Role:
        return self._role(login_of(node), node["body"] or "", lambda: self._is_member(node))

    def _remark(self, kind: str, node: Node, review_state: str | None = None) -> Remark:
        return Remark(
            id=f"{kind}:{name(node['id'])}",
            author=login_of(node),
            role=self._author_role(node),
            text=text(node["body"] or ""),
            created_at=_time(node),
            path=optional_text(node.get("path")),
            asks_nothing=review_state in ("APPROVED", "DISMISSED"),
        )

    def _create(self, branch: str, base: str, title: str, body: str) -> Node:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return dict(self.client.request("POST", self._path("pulls"), body=fields).body)

    def _edit(self, number: int, title: str, body: str) -> None:
        self.client.request("PATCH", self._pull_path(number), body={"title": title, "body": body})

    def _close(self, number: int) -> None:
        self.client.request("PATCH", self._pull_path(number), body={"state": "closed"})

    def _statuses(self, commit: str, state_key: str) -> list[Check]:
        return [
            Check(
                id=check_id("status", commit, node["id"]),
                name=text(node["context"]),
                state=_STATUS_STATES.get(node[state_key], CheckState.PENDING),
                description=text(node["description"] or ""),
                url=optional_text(node["target_url"]),
            )
            for node in self.client.rows(self._path(f"commits/{segment(commit)}/status"), key="statuses")
        ]


def _time(node: Node) -> str:
    return name(utc(node.get("submitted_at") or node["created_at"]))
