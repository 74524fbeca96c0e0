"""The habits of GitHub, GitLab and Gitea that their trackers and their forges both meet."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from requests.utils import parse_header_links

from symphony.http.client import DEFAULT_LIMIT_WAIT_S, MAX_PAGES, Client, Query, Reply
from symphony.http.etags import ETagCache
from symphony.http.payload import Node, name, rows
from symphony.times import backoff_s

LONGEST_BACKOFF_S = 900
GITLAB_BOT_NAME = re.compile(r"(project|group)_\d+_bot\w*|service_account_\w+")


def login_of(node: Node) -> str:
    """The author of a record on GitHub or Gitea. Empty for a deleted account."""
    return name(node["user"]["login"]) if node.get("user") else ""


def is_bot(user: Node | None) -> bool:
    return (user or {}).get("type") == "Bot"


def since_query(time: str | None) -> dict[str, str]:
    """GitHub and Gitea take whole seconds."""
    return {"since": f"{time[:19]}Z"} if time else {}


def neutralised(words: str) -> str:
    """Text in which GitLab finds no quick action. It drops CRs, and may trim the start, before it looks for them."""
    return re.sub(r"(?m)(^|\A[\s\0]+)/", r"\1\\/", words.replace("\r", ""))


class TokenlessClient(Client):
    """A client for downloads from outside the API, such as a log behind a signed address."""

    service = "Download"

    def __init__(self, address: str) -> None:
        super().__init__(address, {}, ())

    def refuses_token(self, reply: Reply) -> bool:
        return False


class PagingClient(Client):
    """Reads lists page by page, with ETags where the service has them."""

    page_size_key, page_size = "per_page", 100

    def __init__(self, address: str, token: str, secrets: Iterable[str]) -> None:
        super().__init__(address, self.login_headers(token.removeprefix("Bearer ")), secrets)
        self.cache = ETagCache(self)

    def login_headers(self, token: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {token}"}

    def pages(
        self,
        path: str,
        query: Query | None = None,
        key: str = "",
        missing: Callable[[Reply], Exception] | None = None,
        *,
        cached: bool = True,
    ) -> Iterator[tuple[list[Node], Reply]]:
        """`key` names the list in a reply that is an object. `missing` makes the error for a 404."""
        asked = first = {self.page_size_key: self.page_size, **(query or {})}
        allow, count = [404] if missing else [], 0
        earlier: list[Query] = []
        while len(earlier) < MAX_PAGES and asked not in earlier:
            earlier.append(asked)
            reply = self.cache.get(path, asked, allow) if cached else self.request("GET", path, asked, allow=allow)
            if missing and reply.status == 404:
                raise missing(reply)
            page = self.rows_in(reply.body[key] if key else reply.body)
            yield page, reply
            # An ETag covers a page's rows, and need not show that a full page now has another after it.
            is_full = len(page) >= int(asked[self.page_size_key])
            if reply.status == 304 and is_full and "X-Next-Page" not in reply.headers and not linked_page(reply):
                reply = self.request("GET", path, asked)
            count += len(page)
            if not (following := self.next_page(reply, asked, page, count)):
                return
            asked = {**first, **following}
        raise self.endless_list(len(earlier))

    def rows_in(self, listed: Any) -> list[Node]:
        return rows(listed)

    def rows(self, path: str, query: Query | None = None, key: str = "") -> list[Node]:
        return [row for page, _ in self.pages(path, query, key) for row in page]

    def next_page(self, reply: Reply, asked: Query, page: list[Node], count: int) -> Query:
        """The parameters that lead on, if any do. `count` is that of all rows so far."""
        return linked_page(reply)


def linked_page(reply: Reply) -> Query:
    """Only a link's parameters are used, so it cannot lead elsewhere."""
    if "X-Next-Page" in reply.headers:
        return {"page": page} if (page := reply.headers["X-Next-Page"].strip()) else {}
    links = (link for link in parse_header_links(reply.headers.get("Link", "")) if link.get("rel") == "next")
    pairs = next((parse_qsl(urlsplit(link["url"]).query) for link in links), [])
    return {key: value for key, value in pairs if not key.endswith("[]")}  # a list stays as it was asked


class GitHubClient(PagingClient):
    """GitHub's headers and rate limits."""

    service, token_key = "GitHub", "token"

    def login_headers(self, token: str) -> dict[str, str]:
        version = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        return super().login_headers(token) | version

    def limit_wait_s(self, reply: Reply) -> float | None:
        if reply.status not in (403, 429):
            self.allowance.refusals = 0
            return super().limit_wait_s(reply)
        if reply.retry_after_s is not None:
            return reply.retry_after_s
        if reply.number("X-RateLimit-Remaining") == 0:
            return reply.seconds_until("X-RateLimit-Reset") or DEFAULT_LIMIT_WAIT_S
        if reply.status == 403 and b"rate limit" not in reply.content.lower():
            return None  # a matter of permission
        self.allowance.refusals += 1
        return backoff_s(self.allowance.refusals, DEFAULT_LIMIT_WAIT_S, LONGEST_BACKOFF_S)

    def note_allowance(self, reply: Reply) -> None:
        if reply.headers.get("X-RateLimit-Resource", "core") == "core":
            remaining, refill_s = reply.number("X-RateLimit-Remaining"), reply.seconds_until("X-RateLimit-Reset")
            self.allowance.note("core", reply.status != 304, remaining, refill_s)


class GitLabClient(PagingClient):
    """GitLab's rate limits and refusals."""

    service = "GitLab"

    def limit_wait_s(self, reply: Reply) -> float | None:
        if reply.status == 429 and reply.retry_after_s is None:
            return reply.seconds_until("RateLimit-Reset") or super().limit_wait_s(reply)
        return super().limit_wait_s(reply)

    def note_allowance(self, reply: Reply) -> None:
        self.allowance.note("requests", 1, reply.number("RateLimit-Remaining"), reply.seconds_until("RateLimit-Reset"))

    def refuses_token(self, reply: Reply) -> bool:
        return reply.status == 401 or (reply.status == 403 and b"insufficient_scope" in reply.content)


class GiteaClient(PagingClient):
    """Gitea's pages."""

    service, token_key = "Gitea", "token"
    page_size_key, page_size = "limit", 50

    def rows_in(self, listed: Any) -> list[Node]:
        return [] if listed is None else rows(listed)  # an empty list may be written as null

    def next_page(self, reply: Reply, asked: Query, page: list[Node], count: int) -> Query:
        """Some lists have a link, some only a total, and some neither."""
        if "Link" in reply.headers:
            return linked_page(reply)
        total = reply.number("X-Total-Count")
        goes_on = len(page) >= int(asked["limit"]) if total is None else page and count < total
        return {"page": int(asked.get("page", 1)) + 1} if goes_on else {}
