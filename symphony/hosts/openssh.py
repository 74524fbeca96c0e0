"""Sessions on one host, through the system's OpenSSH client.

Each client holds one numbered connection for itself, so a run has at most three sessions on it and shares its fate
with no other run. The connection stays open for a while afterwards, and the next client takes it over.
"""

from __future__ import annotations

import contextlib
import fnmatch
import hashlib
import itertools
import os
import re
import selectors
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import IO

import tenacity

from symphony.errors import HostUnreachable
from symphony.hosts.base import TAG_VARIABLE
from symphony.hosts.shell import last_words
from symphony.journal.locks import take_lock

OPTIONS = {
    "BatchMode": "yes",
    "ClearAllForwardings": "yes",  # only one connection could have each port
    "ControlMaster": "auto",
    "ControlPersist": "60",
    "ForwardX11": "no",
    "PermitLocalCommand": "no",
    "RemoteCommand": "none",
    "RequestTTY": "no",
    "ServerAliveCountMax": "5",
    "ServerAliveInterval": "5",
}
_CONNECT_S = 10
_LOGIN_S = 60
_HANDSHAKES = 5  # at once; by default sshd starts to drop them at 10
_HANDSHAKE_WAIT_S = 20
_ATTEMPTS = 4
_DROPPED = re.compile(r"exchange_identification: .*(closed|reset)")
_ADDRESS = re.compile(r"(?P<user>.+@)?(?:\[(?P<bracketed>.+)\]|(?P<name>[^:]+))(?::(?P<port>\d+))?")
_SSH_NEEDS = ("HOME", "PATH", "SSH_AUTH_SOCK")
_READY = b"symphony-ready\n"
# Every login shell reads this line alike, csh and fish included. The rest goes to bash on its input.
_BOOTSTRAP = """bash --norc -c 'echo symphony-ready; IFS= read -rd "" text && eval "${text#*symphony-"text:"}"'"""
_TEXT_FOLLOWS = "symphony-text:"  # what came before is skipped. The quotes above keep the line from matching itself
_FIXES = {
    "IDENTIFICATION HAS CHANGED|has changed and you": "Find out why its host key changed, then update known_hosts",
    "Host key verification failed": "Run `{ssh}` once and accept its host key",
    r"Permission denied \(|Too many authentication": "Set up a key, or an ssh-agent, so that `{ssh}` asks nothing",
    "Could not resolve hostname|invalid characters|Bad port": "Correct its entry in worker.ssh_hosts",
    "bash.*(No such file|not found)": "Install bash there",
    "[Cc]onfiguration option|config file": "Correct the ssh configuration",
    "": "Check that it is up and that `{ssh} echo ok` prints ok, which its shell's start-up files can prevent",
}


class SshClient:
    """Runs the ssh program for one host."""

    def __init__(self, name: str, folder: str) -> None:
        self._name, self._folder = name, folder
        config = os.environ.get("SYMPHONY_SSH_CONFIG")
        self._target = ["-F", os.path.abspath(os.path.expanduser(config))] if config else []
        address = _ADDRESS.fullmatch(name)
        if address and address["port"]:
            self._target += ["-p", address["port"]]
        self._destination = (address["user"] or "") + (address["bracketed"] or address["name"]) if address else name
        self._key = hashlib.blake2b(repr([self._target, self._destination]).encode(), digest_size=6).hexdigest()
        self._slot: IO[bytes] | None = None
        self._number = 0
        self._options: list[str] = []
        self._environment: dict[str, str] = {}

    def open(self, text: str, *, tag: str = "", merged: bool = False) -> subprocess.Popen[bytes]:
        """Starts a bash on the host that runs `text`, with whatever the login shell printed already skipped.

        The text is sent only once that bash, with its tag, is known to exist. So a request that a cut connection
        delivers late cannot start anything behind the back of a later `end`.
        """
        label = f"env {TAG_VARIABLE}={shlex.quote(tag)} " if tag else ""
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            if not self._slot:
                self._read_configuration()
                self._take_slot()
            session = self._log_in(f"exec {label}{_BOOTSTRAP}", merged)
        except OSError as error:
            raise HostUnreachable(
                f"Cannot start ssh for {self._name}: {error}. It needs the OpenSSH client, and {self._folder}."
            ) from error
        with contextlib.suppress(BrokenPipeError):  # the caller meets the end of its output
            send(session, _TEXT_FOLLOWS + text)
        return session

    def terminal_command(self, text: str) -> list[str]:
        """A connection of its own, with a terminal, on which a login bash runs `text`."""
        command = shlex.join(["bash", "-lc", text])
        return ["ssh", "-t", "-oRemoteCommand=none", *self._target, "--", self._destination, command]

    def close(self) -> None:
        if self._slot:
            self._slot.close()
            self._slot = None

    def unreachable(self, said: str) -> HostUnreachable:
        fix = next(fix for sign, fix in _FIXES.items() if re.search(sign, said))
        ssh = shlex.join(["ssh", *self._target, self._destination])
        return HostUnreachable(f"Cannot reach {self._name}: {said}. {fix.format(ssh=ssh)}.")

    def _read_configuration(self) -> None:
        try:
            done = subprocess.run(
                ["ssh", "-G", "-T", *self._target, "--", self._destination],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_CONNECT_S,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise self.unreachable("ssh hangs while it reads its configuration") from None
        if done.returncode:
            raise self.unreachable(last_words(done.stderr))
        configuration = os.fsdecode(done.stdout)
        timeout = {} if re.search(r"^connecttimeout \d", configuration, re.M) else {"ConnectTimeout": str(_CONNECT_S)}
        self._options = [f"-o{key}={value}" for key, value in (OPTIONS | timeout).items()]
        # A ProxyCommand may need any variable, so ssh keeps all but those that it would send to the host.
        sent = re.findall(r"^sendenv (.+)", configuration, re.M)
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if name in _SSH_NEEDS or not any(fnmatch.fnmatchcase(name, pattern) for pattern in sent)
        }
        self._environment["SSH_ASKPASS_REQUIRE"] = "never"  # BatchMode does not reach a jump host

    def _take_slot(self) -> None:
        for number in itertools.count():
            if slot := self._try_lock(f"{number}.lock"):
                self._slot, self._number = slot, number
                return

    def _try_lock(self, name: str) -> IO[bytes] | None:
        file = open(os.path.join(self._folder, f"{self._key}-{name}"), "ab", buffering=0)  # noqa: SIM115
        if take_lock(file.fileno(), wait_s=0):
            return file
        file.close()
        return None

    @contextlib.contextmanager
    def _turn_to_shake_hands(self, socket: str) -> Iterator[None]:
        """The wait is bounded: behind a dead host, every turn lasts a whole timeout."""
        deadline = time.monotonic() + _HANDSHAKE_WAIT_S
        turn = None
        while not os.path.exists(os.path.join(self._folder, socket)) and time.monotonic() < deadline:
            if turn := self._try_lock(f"handshake-{self._number % _HANDSHAKES}.lock"):
                break
            time.sleep(0.05)
        with turn or contextlib.nullcontext():
            yield

    @tenacity.retry(  # sshd drops newcomers while too many others, not only ours, are logging in
        retry=tenacity.retry_if_exception(lambda error: bool(_DROPPED.search(str(error)))),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        wait=tenacity.wait_random_exponential(multiplier=0.4, min=0.1),
        reraise=True,
    )
    def _log_in(self, command: str, merged: bool) -> subprocess.Popen[bytes]:
        socket = f"{self._key}-{self._number}"  # relative, since a socket's path is limited to about 100 bytes
        with self._turn_to_shake_hands(socket):
            session = subprocess.Popen(
                ["ssh", *self._options, "-S", socket, *self._target, "--", self._destination, command],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merged else subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
            # A start-up file that execs another shell loses the command, and that shell reads it here instead.
            assert session.stdin
            with contextlib.suppress(BrokenPipeError):
                session.stdin.write(f"{command}\n".encode())
            try:
                receive(session, lambda output: _READY in output, _LOGIN_S)
            except ConnectionError as error:
                hang_up(session)
                raise self.unreachable(str(error)) from None
            return session


def send(session: subprocess.Popen[bytes], text: str) -> None:
    assert session.stdin
    rest = memoryview(os.fsencode(text) + b"\0")
    while rest:
        rest = rest[session.stdin.write(rest) :]


def receive(session: subprocess.Popen[bytes], is_whole: Callable[[bytearray], bool], timeout_s: float) -> bytes:
    """Reads until the output is whole. A ConnectionError holds what ssh said instead."""
    deadline = time.monotonic() + timeout_s
    output, complaints = bytearray(), bytearray()
    with selectors.DefaultSelector() as selector:
        for pipe, into in ((session.stdout, output), (session.stderr, complaints)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, into)
        while not is_whole(output):
            if not selector.get_map():
                raise ConnectionError(last_words(bytes(complaints or output)) or "the connection closed")
            if (left_s := deadline - time.monotonic()) <= 0:
                raise ConnectionError(f"no answer in {timeout_s:g} s")
            for key, _ in selector.select(left_s):
                if chunk := os.read(key.fd, 65536):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
    return bytes(output)


def hang_up(session: subprocess.Popen[bytes]) -> None:
    with session:
        session.kill()
