"""Conditional requests: what has not changed is not downloaded again."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from urllib.parse import urlencode

from requests.structures import CaseInsensitiveDict

from symphony.http.client import Client, Query, Reply

MAX_BYTES = 64 * 2**20
UNUSED_S = 15 * 60
_ENTRY_BYTES = 2000  # headers and bookkeeping


class ETagCache:
    """A client's latest replies, kept so that the server can answer 304."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._entries: OrderedDict[str, tuple[Reply, float]] = OrderedDict()  # the longest unused first
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, path: str, query: Query | None = None, allow: Iterable[int] = ()) -> Reply:
        """A 304 comes with the very `body` object of the earlier reply, so callers must not change it."""
        key = f"{path}?{urlencode(query or {}, doseq=True)}"
        kept, _ = self._entries.get(key, (None, 0))
        headers = {"If-None-Match": kept.headers["ETag"]} if kept else None
        reply = self._client.request("GET", path, query, headers=headers, allow=[*allow, *([304] if kept else [])])
        if kept and reply.status == 304:
            merged = CaseInsensitiveDict({"ETag": kept.headers["ETag"], "Link": kept.headers.get("Link", "")})
            merged.update(reply.headers)
            reply = Reply(304, merged, kept.content).with_body(kept.body)
        self._keep(key, reply if reply.status in (200, 304) and "ETag" in reply.headers else None)
        return reply

    def _keep(self, key: str, reply: Reply | None) -> None:
        now = time.monotonic()
        with self._lock:
            self._drop(key)
            if reply:
                self._entries[key] = reply, now
                self._bytes += len(reply.content) + _ENTRY_BYTES
            while self._entries:
                oldest, (_, used_at) = next(iter(self._entries.items()))
                if self._bytes <= MAX_BYTES and now - used_at < UNUSED_S:
                    break
                self._drop(oldest)

    def _drop(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= len(entry[0].content) + _ENTRY_BYTES
