import socket
import subprocess
import sys

import pytest

from symphony.errors import SymphonyError
from symphony.web.server import listen, url_of


def test_a_port_in_use_is_named():
    with listen("localhost", 0) as taken:
        port = taken.getsockname()[1]
        assert url_of(taken) == f"http://127.0.0.1:{port}"
        with pytest.raises(SymphonyError, match=f"Port {port} .* in use.*--port"):
            listen("127.0.0.1", port)


def test_a_malformed_host_is_named():
    with pytest.raises(SymphonyError, match=r"a\.\.b: no such host.*server\.host"):
        listen("a..b", 0)


def test_a_port_is_free_again_at_once():
    with listen("127.0.0.1", 0) as first, socket.create_connection(first.getsockname()):
        port = first.getsockname()[1]
        first.accept()[0].close()  # the side that closes first keeps the port for a minute
    listen("127.0.0.1", port).close()


def test_ipv6_loopback_has_brackets():
    try:
        listener = listen("[::1]", 0)
    except SymphonyError as error:
        assert error.code == "listen_failed"
        pytest.skip("this machine has no IPv6")
    with listener:
        assert url_of(listener) == f"http://[::1]:{listener.getsockname()[1]}"


def test_listening_and_making_a_token_load_no_framework():
    code = "import sys, symphony.web.server, symphony.web.access; assert not {'flask', 'waitress'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
