"""A real Slurm cluster of one node, in a network namespace of its own."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from tests.support.sshd import kill_all

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
CLIENTS = ("srun", "squeue", "scancel", "scontrol", "sinfo")
CLONE_NEWNET = 0x40000000
# slurmd does not resolve its address where 127.0.0.1 is the only one.
NETWORK = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec sleep 86400"
CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PlugStackConfig={folder}/plugstack.conf
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,sched_min_interval=0
ReturnToService=2
KillWait=2
MessageTimeout=10
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=65536
PartitionName=agents Nodes=node Default=YES State=UP
"""


class Cluster:
    """`bin` holds Slurm's client programs, wrapped to enter the namespace and use this cluster's configuration."""

    def __init__(self):
        needed = ("slurmctld", "slurmd", "munged", "ip", "unshare", "nsenter", *CLIENTS)
        if missing := [name for name in needed if not shutil.which(name, path=PATH)]:
            pytest.skip(f"needs {', '.join(missing)} (packages slurmctld, slurmd, slurm-client, munge, iproute2)")
        if os.geteuid() or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
            pytest.skip("Slurm's tests need root, and the right to make a network namespace")
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))  # short, for the sockets in it
        self.bin, self.config = self.folder / "bin", self.folder / "slurm.conf"
        self._servers = []
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self):
        self.folder.chmod(0o755)
        for name in ("bin", "state", "spool"):
            (self.folder / name).mkdir()
        self.config.write_text(CONFIG.format(folder=self.folder))
        holder = subprocess.Popen(["unshare", "--net", "sh", "-c", NETWORK], env={"PATH": PATH}, stdout=subprocess.PIPE)
        self._servers.append(holder)
        with holder.stdout:
            assert holder.stdout.readline() == b"up\n"
        self._namespace = f"/proc/{holder.pid}/ns/net"
        for name in CLIENTS:
            (self.bin / name).write_text(
                f'#!/bin/sh\nexport SLURM_CONF="${{TEST_SLURM_CONF:-{self.config}}}"\n'
                f'exec nsenter --net={self._namespace} {shutil.which(name, path=PATH)} "$@"\n'
            )
            (self.bin / name).chmod(0o755)
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        (self.folder / "munge.key").chmod(0o600)
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._serve("munged", "--foreground", "--force", f"--socket={self.folder}/munge.socket", *files)
        self._wait((self.folder / "munge.socket").exists)
        self._serve("slurmctld", "-D", "-c")
        self._wait(lambda: "Running as primary" in self.log())
        self._serve("slurmd", "-D", "-N", "node")
        self._wait(lambda: self.run("sinfo", "--noheader", "--format=%t") == "idle")

    def _serve(self, *command):
        with open(self.folder / "log", "ab") as log:
            server = subprocess.Popen(
                ["nsenter", f"--net={self._namespace}", *command],
                env={"PATH": PATH, "SLURM_CONF": str(self.config)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._servers.append(server)

    def _wait(self, is_ready):
        deadline = time.monotonic() + 60
        while not is_ready():
            assert time.monotonic() < deadline and all(server.poll() is None for server in self._servers), self.log()
            time.sleep(0.03)

    def log(self):
        return (self.folder / "log").read_text()

    def run(self, name, *arguments):
        return subprocess.run([self.bin / name, *arguments], capture_output=True, text=True, check=True).stdout.strip()

    def launcher(self, options=""):
        return f"{self.bin}/srun -u --partition agents {options}"

    def jobs(self):
        """The state of each job in the queue, by name."""
        return dict(line.split() for line in self.run("squeue", "--noheader", "--format=%j %T").splitlines())

    def set_open(self, is_open):
        """A closed partition takes jobs and starts none."""
        self.run("scontrol", "update", "PartitionName=agents", f"State={'UP' if is_open else 'DOWN'}")

    def config_without_controller(self):
        """For TEST_SLURM_CONF: names a port of the namespace on which nothing listens."""
        path = self.folder / "down.conf"
        path.write_text(self.config.read_text().replace("MessageTimeout=10", "MessageTimeout=1\nSlurmctldPort=6900"))
        return path

    @contextlib.contextmanager
    def network(self):
        """Sockets that this thread opens meanwhile are the ones that jobs can reach."""
        libc = ctypes.CDLL(None)
        with open("/proc/thread-self/ns/net") as outside, open(self._namespace) as inside:
            assert libc.setns(inside.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0

    def close(self):
        # Job steps detach from slurmd, but nothing leaves the namespace.
        if len(self._servers) > 1:
            ours = os.readlink(self._namespace)
            for process in psutil.process_iter():
                with contextlib.suppress(OSError):
                    if os.readlink(f"/proc/{process.pid}/ns/net") == ours and process.pid != os.getpid():
                        kill_all([process])
        for server in self._servers:
            server.kill()
            server.wait()
        shutil.rmtree(self.folder)
