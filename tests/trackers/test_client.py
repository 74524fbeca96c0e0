import contextlib
import gzip
import json
import socket
import threading
import time
from contextlib import closing

import pytest
import responses

from symphony.errors import RateLimited, TrackerError
from symphony.http import client, etags
from symphony.http.payload import utc
from tests.support.trackers.network import Proxy, private_authority
from tests.support.trackers.server import StandIn

ORIGIN = "https://tracker.invalid"


class Plain(client.Client):
    service = "Example"


@pytest.fixture
def server():
    with closing(StandIn()) as server:
        server.route = lambda request: (200, {}, {"target": request.target})
        yield server


@pytest.fixture
def secure(make_board, tmp_path):
    context, authority = private_authority(tmp_path)
    board = make_board("github", tls=context)
    board.add()
    return board, authority


def plain(server):
    return Plain(server.origin, {"Authorization": "token-0123456789"}, ["token-0123456789"])


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_private_authority_is_trusted_when_named(secure, variable, monkeypatch):
    board, authority = secure
    monkeypatch.setenv(variable, authority)
    assert board.open().fetch(["1"]).issues
    monkeypatch.setenv(variable, f"{authority}.missing")
    with pytest.raises(TrackerError, match=f"{variable} names"):
        board.open().fetch(["1"])


def test_an_unknown_authority_is_refused_with_the_fix(secure):
    board, _ = secure
    with pytest.raises(TrackerError, match="REQUESTS_CA_BUNDLE"):
        board.open().fetch(["1"])
    assert not board.server.requests


def test_a_certificate_for_another_address_is_refused(make_board, tmp_path, monkeypatch):
    context, authority = private_authority(tmp_path, "127.0.0.2")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", authority)
    with pytest.raises(TrackerError, match="mismatch"):
        make_board("github", tls=context).open().fetch(["1"])


def test_the_proxy_carries_https_unless_excused(secure, server, monkeypatch):
    board, authority = secure
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", authority)
    with closing(Proxy()) as proxy:
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://ann:hunter22@127.0.0.1:{proxy.server_port}")
        tracker = board.open()
        assert tracker.fetch(["1"]).issues and tracker.fetch(["1"]).issues
        assert plain(server).request("GET", "/").status == 200
        unlucky = board.open()
        monkeypatch.setenv("NO_PROXY", "example.com,127.0.0.1")
        assert board.open().fetch(["1"]).issues
        assert proxy.tunnels == [(board.server.origin.removeprefix("https://"), "Basic YW5uOmh1bnRlcjIy")]
    with pytest.raises(TrackerError, match="HTTPS_PROXY") as raised:
        unlucky.fetch(["1"])
    assert "hunter22" not in str(raised.value)


def test_the_proxy_may_itself_speak_tls(make_board, tmp_path, monkeypatch):
    context, authority = private_authority(tmp_path)
    board = make_board("github", tls=context)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    with closing(Proxy(context)) as proxy:
        monkeypatch.setenv("https_proxy", f"https://127.0.0.1:{proxy.server_port}")
        assert board.open().fetch([board.add()]).issues and len(proxy.tunnels) == 1


@pytest.mark.parametrize("proxy", ["ftp://ann:hunter22@127.0.0.1:{}", "http://ann:hunter22@[127.0.0.1:{}"])
def test_a_malformed_proxy_is_named_without_its_password(secure, server, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.format(server.origin.rpartition(":")[2]))
    with pytest.raises(TrackerError, match="HTTPS_PROXY") as raised:
        secure[0].open().fetch(["1"])
    assert "hunter22" not in str(raised.value)


def test_netrc_and_cookies_change_no_request(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ann password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.fault = lambda: (200, {"Set-Cookie": "session=1"}, {})
    http = plain(server)
    http.request("GET", "/")
    http.request("GET", "/")
    assert server.requests[1].headers["Authorization"] == "token-0123456789"
    assert "Cookie" not in server.requests[1].headers


@responses.activate
def test_redirects_stay_on_the_origin_and_keep_the_method():
    moves = {"/a": (301, "/b"), "/c": (307, "/b"), "/away": (307, "https://other.invalid/b"), "/loop": (302, "/loop")}
    for method in ("GET", "POST"):
        responses.add(method, f"{ORIGIN}/b", json=method)
        for path, (status, location) in moves.items():
            responses.add(method, ORIGIN + path, status=status, headers={"Location": location})
    http = Plain(ORIGIN, {}, [])
    assert http.request("GET", "/a").body == "GET"
    assert http.request("POST", "/c", body={"n": 1}).body == "POST" and responses.calls[-1].request.body == b'{"n": 1}'
    for method, path in (("POST", "/a"), ("GET", "/away"), ("GET", "/loop")):
        with pytest.raises(TrackerError, match="a redirect to"):
            http.request(method, path)
    assert all(call.request.url.startswith(ORIGIN) for call in responses.calls)


def test_a_reply_is_bounded_after_it_is_unpacked(server, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 2**20)
    server.fault = lambda: (200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2**22))
    with pytest.raises(TrackerError, match="larger than 1 MiB"):
        plain(server).request("GET", "/")
    assert len(server.requests) == 1


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"])
def test_a_dripping_reply_runs_out_of_time(start, monkeypatch):
    def drip():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(start)
            while True:
                connection.sendall(b"x")
                time.sleep(0.01)

    monkeypatch.setattr(client, "REPLY_TIMEOUT_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(TrackerError, match="timed out"):
            Plain(f"http://127.0.0.1:{listener.getsockname()[1]}", {}, []).request("POST", "/")


@pytest.mark.parametrize(
    "status, header, wait_s",
    [
        (429, "90", 90),
        (429, "Thu, 01 Jan 2026 00:05:00 GMT", 300),
        (429, "soon", 60),
        (429, "nan", 60),
        (429, "-5", 1),
        (429, "99999999999", 86400),
        (503, "20", 20),
    ],
)
@responses.activate
def test_retry_after_is_obeyed_within_reason(status, header, wait_s):
    responses.get(ORIGIN, status=status, headers={"Retry-After": header, "Date": "Thu, 01 Jan 2026 00:00:00 GMT"})
    with pytest.raises(RateLimited) as raised:
        Plain(ORIGIN, {}, []).request("GET", "/")
    assert round(raised.value.wait_s) == wait_s


def test_the_etag_cache_is_bounded(server, monkeypatch):
    monkeypatch.setattr(etags, "MAX_BYTES", 30_000)
    server.route = lambda request: (304 if "If-None-Match" in request.headers else 200, {"ETag": '"1"'}, b"")
    server.spoil = lambda request, reply: (200, reply[1], ["x" * 10_000]) if reply[0] == 200 else None
    cache = etags.ETagCache(plain(server))
    first = cache.get("/a")
    assert cache.get("/a").body is first.body
    assert [cache.get(path).status for path in ("/b", "/a", "/c", "/a", "/b")] == [200, 304, 200, 304, 200]


@pytest.mark.parametrize("kind", ["github", "gitlab", "jira", "asana"])
def test_a_rest_tool_stays_within_the_api(make_board, kind):
    board = make_board(kind)
    id, tracker = board.add(), board.open()
    (issue,), name = tracker.fetch([id]).issues, tracker.tools[0].name
    board.server.requests.clear()
    origin, root = board.server.origin, "/rest/api/3" if kind == "jira" else ""
    paths = [f"{origin}/user", origin.removeprefix("http:"), "user", "@127.0.0.1/"]
    paths += [root + tail for tail in ("/../x", "/a/%2e%2e/x", "/a\r\nX: y", "/a\\b", "/a#b", "/a\0")]
    calls = [{"method": "GET", "path": path} for path in paths]
    calls += [{"method": "TRACE", "path": f"{root}/x"}, {"method": "GET", "path": f"{root}/x", "qeury": {}}]
    assert not any(tracker.call_tool(name, call, issue).success for call in calls) and not board.server.requests
    board.server.fault = lambda: (404, {}, b"No such page")
    query = {"params" if kind == "github" else "query": {"a": [1, True], "t": "+ 登", "none": None}}
    result = tracker.call_tool(name, {"method": "get", "path": f"{root}/x?b=2", **query}, issue)
    assert json.loads(result.text) == {"status": 404, "body": "No such page"} and not result.success
    assert board.server.requests[0].params == {"b": "2", "a": "1,true", "t": "+ 登"}


@pytest.mark.parametrize(
    "written, expected",
    [
        ("2026-07-01T12:00:00Z", "2026-07-01T12:00:00.000Z"),
        ("2026-07-01T01:00:00.5+0200", "2026-06-30T23:00:00.500Z"),
        ("2026-07-01T12:00:00.123456-05:30", "2026-07-01T17:30:00.123Z"),
        ("2026-07-01", "2026-07-01T00:00:00.000Z"),
        ("2026-13-01T00:00:00Z", None),
        (1751371200, None),
    ],
)
def test_times_become_utc(written, expected):
    assert utc(written) == expected
