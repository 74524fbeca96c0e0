"""A real OpenSSH server on loopback, and a client configuration that logs in to it."""

import contextlib
import os
import shutil
import subprocess
import time

import psutil
import pytest

from tests.support.ports import free_port

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


def kill_all(processes):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def client_config(folder):
    """Makes the one key that serves every host and the user, and returns the file for SYMPHONY_SSH_CONFIG."""
    if not SSHD or not shutil.which("ssh"):
        pytest.skip("needs the packages openssh-server and openssh-client")
    key, config = folder / "key", folder / "ssh.conf"
    if not key.exists():
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
        config.write_text(
            f'IdentityFile "{key}"\nIdentityAgent none\nUserKnownHostsFile "{key}.known"\n'
            "StrictHostKeyChecking accept-new\nKexAlgorithms curve25519-sha256\n"
        )
    return config


class Sshd:
    """Its sessions get `env`, a home of their own, and TEST_HOST set to its name. `extra` is more sshd_config."""

    def __init__(self, folder, name="host", env=None, extra=""):
        self.config = client_config(folder)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.home, self.log, self._file = folder / f"{name}-home", folder / f"{name}.log", folder / f"{name}.conf"
        self.home.mkdir(exist_ok=True)
        variables = {"HOME": self.home, "TEST_HOST": name, **(env or {})}
        self._file.write_text(
            f'{extra}\nListenAddress {self.address}\nHostKey "{folder}/key"\nAuthorizedKeysFile "{folder}/key.pub"\n'
            "StrictModes no\nPidFile none\nPermitUserRC no\nAuthenticationMethods publickey\n"
            "SetEnv " + " ".join(f'"{key}={value}"' for key, value in variables.items()) + "\n"
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.start()

    def start(self):
        self.log.write_text("")
        self._server = subprocess.Popen([SSHD, "-D", "-f", self._file, "-E", self.log], stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + 30
        while "Server listening" not in self.log.read_text():
            assert self._server.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.005)

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def descendants(self):
        return psutil.Process(self._server.pid).children(recursive=True) if self._server.poll() is None else []

    def connections(self):
        """The server's own processes. Kill them to cut every connection, or suspend them for a silent network."""
        return [process for process in self.descendants() if _ask(process.name, "").startswith("sshd")]

    def guards(self):
        """The shells that hold a lease: the sessions' first processes that carry no tag."""
        connections = self.connections()
        return [
            process
            for process in self.descendants()
            if _ask(process.parent, None) in connections
            and process not in connections
            and "SYMPHONY_RUN=" not in " ".join(_ask(process.cmdline, ["SYMPHONY_RUN="]))
            and "SYMPHONY_RUN" not in _ask(process.environ, {})
        ]

    def cut(self):
        """Drops every connection and takes no new one. What the sessions started is left to itself."""
        connections = self.connections()
        self._server.kill()
        self._server.wait()
        kill_all(connections)

    def close(self):
        descendants = self.descendants()
        self.cut()
        kill_all(descendants)


def _ask(question, default):
    try:
        return question()
    except psutil.Error:
        return default
