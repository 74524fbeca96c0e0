"""Connections to one server: its proxy, the trusted certificates, and a limit on each reply's total time."""

from __future__ import annotations

import encodings.idna  # noqa: F401  (every host name is encoded with it, and a worker imports nothing later)
import functools
import http.client
import io
import os
import socket
import ssl
import time
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

import requests
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection

from symphony.errors import TrackerError
from symphony.http.addresses import is_loopback


def tls_context() -> ssl.SSLContext:
    """One context for the process: loading certificates costs time and memory, and forked workers share it."""
    names = "SSL_CERT_DIR", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"
    return _trusting(tuple({os.environ[name]: name for name in names if os.environ.get(name)}.items()))


@functools.cache
def _trusting(sources: tuple[tuple[str, str], ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not sources:
        context.load_verify_locations(requests.utils.DEFAULT_CA_BUNDLE_PATH)
        context.load_default_certs()
    for path, name in sources:
        try:
            if name == "SSL_CERT_DIR" or os.path.isdir(path):
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(path)
        except OSError as error:
            raise TrackerError(
                f"{name} names {path}, from which no certificate can be read ({error.strerror}). "
                "Point it at a PEM file, or unset it."
            ) from error
    return context


def proxies_for(address: str) -> dict[str, str]:
    """Plain HTTP is for loopback, so it never goes through a proxy, which would see the token."""
    parts, named = urlsplit(address), getproxies_environment()
    proxy = named.get("https") or named.get("all")
    if parts.scheme == "http" and is_loopback(parts.hostname):
        return {}
    return {} if not proxy or requests.utils.should_bypass_proxies(address, None) else {"https": proxy}


class _TimedReader(io.RawIOBase):
    """Makes a socket's timeout hold for all reads together, so that a server cannot drip a reply for ever."""

    def __init__(self, sock: socket.socket, stream: io.RawIOBase) -> None:
        self._sock, self._stream = sock, stream
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        left_s = self._deadline - time.monotonic()
        if left_s <= 0:
            raise TimeoutError("timed out")
        self._sock.settimeout(left_s)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _TimedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_TimedReader(sock, self.fp.detach()))


class _Plain(HTTPConnection):
    response_class = _TimedResponse


class _Secure(HTTPSConnection):
    response_class = _TimedResponse


_TIMED: dict[Any, Any] = {HTTPConnection: _Plain, HTTPSConnection: _Secure}


class Transport(HTTPAdapter):
    """Sends requests without a Session, so no cookie, .netrc entry or redirect is applied behind our back."""

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> tuple[Any, Any]:
        host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {"cert_reqs": "CERT_REQUIRED", "ssl_context": tls_context()} if host["scheme"] == "https" else {}

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        pool.ConnectionCls = _TIMED.get(pool.ConnectionCls, pool.ConnectionCls)
        return pool

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        secure = {"proxy_ssl_context": tls_context()} if proxy.startswith("https:") else {}
        return super().proxy_manager_for(proxy, **options, **secure)

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The shared context verifies. The inherited method would load the certificates again for each connection."""
