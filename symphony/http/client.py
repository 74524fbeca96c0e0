"""The HTTP client under every hosted tracker. A service's own habits are methods to override."""

from __future__ import annotations

import email.utils
import functools
import json
import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

import requests
import tenacity
import urllib3

from symphony import __version__
from symphony.errors import TokenRefused, TrackerError
from symphony.http.allowance import RequestAllowance
from symphony.http.payload import fault
from symphony.http.transport import Transport, proxies_for
from symphony.text import one_line, redacted

CONNECT_TIMEOUT_S = 10
REPLY_TIMEOUT_S = 30
RETRY_WAIT_S = 0.3  # doubled for the last of three tries
MAX_REPLY_BYTES = 64 * 2**20
MAX_REDIRECTS = 3
MAX_PAGES = 2000
DEFAULT_LIMIT_WAIT_S = 60

T = TypeVar("T")
Query = Mapping[str, Any]


class Unavailable(TrackerError):
    """A failure that may pass. A write that met it may have been carried out."""


@dataclass(frozen=True)
class Reply:
    """A server's whole answer to one request."""

    status: int
    headers: Mapping[str, str]  # names in any case
    content: bytes

    @functools.cached_property
    def body(self) -> Any:
        """The parsed JSON, or the text where it is not JSON."""
        try:
            return json.loads(self.content) if self.content else None
        except (ValueError, RecursionError):
            return self.content.decode(errors="replace")

    @functools.cached_property
    def server_time(self) -> float:
        """Seconds since 1970 on the tracker's clock, which ours need not agree with."""
        return _http_date(self.headers.get("Date")) or time.time()

    def with_body(self, body: object) -> Reply:
        """Supplies a body that is parsed already."""
        self.__dict__["body"] = body
        return self

    def number(self, header: str) -> float | None:
        try:
            value = float(self.headers.get(header, ""))
        except ValueError:
            return None
        return value if math.isfinite(value) else None

    def seconds_until(self, header: str, per_second: int = 1) -> float | None:
        moment = self.number(header)
        return None if moment is None else moment / per_second - self.server_time

    @property
    def retry_after_s(self) -> float | None:
        moment = _http_date(self.headers.get("Retry-After"))
        return moment - self.server_time if moment else self.number("Retry-After")


def _http_date(text: str | None) -> float | None:
    try:
        parts = email.utils.parsedate_tz(text)
        return email.utils.mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None


def retried(read: Callable[..., T], *arguments: object) -> T:
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unavailable),
        stop=tenacity.stop_after_attempt(3) | tenacity.stop_after_delay(2),
        wait=tenacity.wait_exponential(multiplier=RETRY_WAIT_S),
        reraise=True,
    )
    return retrying(read, *arguments)


class Client:
    """Talks to one origin, from any thread."""

    service: str  # as people write it
    token_key = "api_key"

    def __init__(self, address: str, headers: Mapping[str, str], secrets: Iterable[str]) -> None:
        self.address = address
        self.allowance = RequestAllowance(self.service)
        self._headers = {
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "User-Agent": f"symphony/{__version__}",
            **headers,
        }
        self.secrets = tuple(sorted(secrets, key=len, reverse=True))  # one may hold another
        self._proxies = proxies_for(address)
        self._transport = Transport()

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        *,
        reads: bool = False,
        allow: Iterable[int] = (),
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Raises unless the status is 2xx or in `allow`. Only a GET, or a request marked `reads`, is tried again."""

        def attempt() -> Reply:
            return self.accepted(self.send(method, path, query, body, headers), f"{method} {path}".strip(), allow)

        return retried(attempt) if method == "GET" or reads else attempt()

    def accepted(self, reply: Reply, asked: str, allow: Iterable[int]) -> Reply:
        if self.refuses_token(reply):
            raise TokenRefused(
                f"{self.service} refused the token ({self.complaint(reply)}). "
                f"Put a valid one in tracker.provider.{self.token_key}, or in the variable that it names."
            )
        if not 200 <= reply.status < 300 and reply.status not in allow:
            raise self.failure(reply, asked)
        return reply

    def send(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """One try, whatever its status. Raises only for a rate limit, or when no reply comes."""
        url = self.address + path
        if query:
            url += ("&" if "?" in path else "?") + urlencode(query, doseq=True)
        for _ in range(MAX_REDIRECTS + 1):
            self.allowance.require_open()
            reply = self._exchange(method, url, body, headers or {})
            self.note_allowance(reply)
            self.heed_limit(reply)
            follows = reply.status in (307, 308) or (method == "GET" and reply.status in (301, 302, 303))
            if not follows or not (url := self._same_origin(url, reply.headers.get("Location"))):
                break
        return reply

    def heed_limit(self, reply: Reply) -> None:
        if (wait_s := self.limit_wait_s(reply)) is not None:
            self.allowance.close_for(wait_s)
            self.allowance.require_open()

    def limit_wait_s(self, reply: Reply) -> float | None:
        """How long to send nothing, if the reply is a rate limit."""
        if reply.status == 429:
            return DEFAULT_LIMIT_WAIT_S if reply.retry_after_s is None else reply.retry_after_s
        return reply.retry_after_s if reply.status == 503 else None

    def note_allowance(self, reply: Reply) -> None:
        """Passes the service's budget headers to `allowance`."""

    def refuses_token(self, reply: Reply) -> bool:
        return reply.status == 401

    def error_text(self, body: Any) -> object:
        """The service's own words in the JSON object of a failed request."""
        return body.get("message") or body.get("error")

    def complaint(self, reply: Reply) -> str:
        try:
            words = self.error_text(reply.body) or ""
        except (AttributeError, LookupError, TypeError):
            words = ""  # such as a gateway's HTML page
        return f"HTTP {reply.status}{': ' if words else ''}{self.quoted(words)}"

    def quoted(self, words: object) -> str:
        """A server's words, fit for one line of a log or terminal."""
        return one_line(redacted(str(words), self.secrets)[:300])

    def failure(self, reply: Reply, asked: str) -> TrackerError:
        message = f"{self.service} answered {asked} with {self.complaint(reply)}"
        if 300 <= reply.status < 400:
            message += f", a redirect to {self.quoted(reply.headers.get('Location'))}. Check the tracker's address."
        passing = reply.status >= 500 or reply.status == 408
        return (Unavailable if passing else TrackerError)(message, self.code("api_status"))

    def malformed(self, error: BaseException, suspect: str) -> TrackerError:
        return TrackerError(
            f"The reply from {self.address} is not what {self.service}'s API gives ({self.quoted(fault(error))}). "
            f"If this lasts, check {suspect} and any proxy.",
            self.code("unknown_payload"),
        )

    def endless_list(self, pages: int) -> TrackerError:
        message = f"{self.service} gave a list that does not end, after {pages} pages."
        return TrackerError(message, self.code("missing_end_cursor"))

    def code(self, category: str) -> str:
        return f"{self.service.lower()}_{category}"

    def _same_origin(self, url: str, location: str | None) -> str:
        try:
            target = urljoin(url, location)
            return target if location and urlsplit(target)[:2] == urlsplit(self.address)[:2] else ""
        except ValueError:
            return ""

    def _exchange(self, method: str, url: str, body: object, headers: Mapping[str, str]) -> Reply:
        request = requests.PreparedRequest()
        content = bytearray()
        try:
            request.prepare(method, url, {**self._headers, **headers}, json=body)
            timeout = CONNECT_TIMEOUT_S, REPLY_TIMEOUT_S
            with self._transport.send(request, stream=True, timeout=timeout, proxies=self._proxies) as response:
                for chunk in response.iter_content(2**16):
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        message = f"{self.service}'s reply is larger than {MAX_REPLY_BYTES // 2**20} MiB."
                        raise TrackerError(message, self.code("api_request"))
        except (OSError, urllib3.exceptions.HTTPError) as error:
            raise Unavailable(self._unreachable(error), self.code("api_request")) from None
        return Reply(response.status_code, response.headers, bytes(content))

    def _unreachable(self, error: BaseException) -> str:
        cause = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            fix = "For a private certificate authority, name its PEM file in REQUESTS_CA_BUNDLE."
        else:
            fix = "Check HTTPS_PROXY and NO_PROXY." if self._proxies else "Check the address and the network."
        # The error may quote the proxy's address, password included.
        words = redacted(str(cause) or type(cause).__name__, self._proxies.values())
        return f"No reply from {self.service} at {self.address}: {self.quoted(words)}. {fix}"
