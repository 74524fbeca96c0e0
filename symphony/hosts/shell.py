"""The shell text that every host runs a script with."""

from __future__ import annotations

import errno
import os
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from symphony.hosts.base import TAG_VARIABLE

# Only folders are made writable: a file may be a hard link into a package store that others share.
REMOVE_TREE = (
    'rm -rf -- "$1" 2>/dev/null || { find "$1" -type d ! -perm -700 -exec chmod u+rwx {} \\; ; rm -rf -- "$1"; }'
)
LOGIN_BASH = ("bash", "--noprofile", "-lc")  # profile.sh reads the profile in its stead
OWN_BASH_ENV = "SYMPHONY_BASH_ENV"  # holds the user's BASH_ENV until profile.sh puts it back
_READER, INPUT, _OUTPUT = 87, 88, 89  # descriptors that no profile is likely to use
_PROFILE = Path(__file__).with_name("profile.sh").read_text("utf-8")
_LARGE_PRIME = 2**59 - 55
_RELAY = Path(__file__).with_name("relay.sh").read_text("utf-8")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ERROR_NUMBERS = {os.strerror(number): number for number in errno.errorcode}


def bash(text: str, *arguments: str) -> list[str]:
    return ["bash", "--norc", "-c", text, "bash", *arguments]


def run_of(tag: str) -> str:
    return tag.partition(".")[0]


def mark_of(tag: str) -> int:
    """A second label for a run's processes, kept in their limit on file locks, which Linux inherits and ignores.

    It finds those that the environment does not: `env -i` drops it, and servers write their titles over it.
    """
    return 1 << 60 | int.from_bytes(tag.encode(), "big") % _LARGE_PRIME


def profile_reader(*, keeps_path: bool) -> str:
    """What `LOGIN_BASH` must find in BASH_ENV. With `keeps_path`, the PATH that it inherits wins over the system's."""
    return f"symphony_path={'$PATH' if keeps_path else ''}\n{_PROFILE}"


def login_shell(tag: str, arguments: str, *, keeps_path: bool) -> str:
    """Becomes a tagged `bash -lc ARGUMENTS`. Input and output wait out of the profile's reach."""
    label = f"export {TAG_VARIABLE}={shlex.quote(tag)}; ulimit -Sx {mark_of(run_of(tag))} 2>/dev/null"
    variables = f'export {OWN_BASH_ENV}="${{BASH_ENV-}}" BASH_ENV=/dev/fd/{_READER}'
    reader = f"{_READER}<<<{shlex.quote(profile_reader(keeps_path=keeps_path))}"
    streams = f"{INPUT}<&0 {_OUTPUT}>&1 </dev/null >/dev/null"
    return f"{label}; {variables}; exec {shlex.join(LOGIN_BASH)} {arguments} {reader} {streams}"


def taking_streams(interactive: bool, reading: int = INPUT, writing: int = _OUTPUT) -> str:
    """The first step after the profile, for which input and output have waited on these descriptors."""
    source = f"<&{reading}" if interactive else "</dev/null"  # some tools would search an empty pipe, not the folder
    return f"trap - DEBUG; set +T; exec {source} >&{writing} {reading}<&- {writing}>&-; "


def relayed(login: str, interactive: bool) -> str:
    """For the far end of ssh or a launcher. Outputs are merged there, where their order is still known."""
    return f"run() {{ {'' if interactive else 'exec 2>&1; '}{login}; }}\n{_RELAY}"


def after_profile(script: str, cwd: str, env: Mapping[str, str], hide: Collection[str]) -> str:
    """Undoes what a login profile may have done. It shares the script's first line, to keep bash's line numbers."""
    steps = [f"builtin cd -- {shlex.quote(cwd)} || exit 125"]
    if hidden := sorted(filter(_VARIABLE_NAME.fullmatch, hide)):
        steps.append(f"unset -v {' '.join(hidden)}")
    if env:
        steps.append("export " + " ".join(f"{name}={_quoted(value)}" for name, value in env.items()))
    return "; ".join([*steps, script.replace("\0", "")])


def refusal(complaint: bytes, path: str) -> OSError:
    """The error that Python would have raised where a tool printed `complaint`."""
    text = last_words(complaint)
    reason = text.rpartition(": ")[2]
    return OSError(_ERROR_NUMBERS[reason], reason, path) if reason in _ERROR_NUMBERS else OSError(text)


def last_words(output: bytes) -> str:
    """The end of a program's complaints, as one printable line."""
    text = output[-600:].decode(errors="replace")
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split()).rstrip(".")


def _quoted(value: str) -> str:
    """On one line, whatever the value holds."""
    return shlex.quote(value.replace("\0", "")).replace("\n", "'$'\\n''")
