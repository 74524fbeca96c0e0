"""A program for agents that reach MCP servers only by standard input and output. It runs in the sandbox."""

import os
import sys
import threading
import urllib.request

_OUTPUT = threading.Lock()


def forward(message: bytes) -> None:
    headers = {"Authorization": os.environ["SYMPHONY_TOOLS_AUTHORIZATION"], "Accept": "text/event-stream"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(sys.argv[1], message, headers)) as response:
        for line in response:
            if (answer := line.removeprefix(b"data: ")).startswith(b"{"):
                with _OUTPUT:
                    sys.stdout.buffer.write(answer)
                    sys.stdout.buffer.flush()


if __name__ == "__main__":
    for request in filter(bytes.strip, sys.stdin.buffer):
        threading.Thread(target=forward, args=(request,), daemon=True).start()
