"""A repository of any size with a long history, made from the text files that are installed on this machine."""

import itertools
import os
import random
import subprocess
import sysconfig
from pathlib import Path

SOURCES = sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), "/usr/include", "/usr/share", "/usr/lib"
MOST_BYTES = 32_000
ADDED, EDITED = 5, 2  # files in each commit


def text_files():
    """Names and paths, without end: a machine with too few gives them again under other names."""
    for lap in itertools.count():
        for number, source in enumerate(SOURCES):
            for folder, folders, names in os.walk(source):
                folders[:] = sorted(set(folders) - {"__pycache__", "site-packages", ".git"})
                for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".git")):
                    name = f"part{lap}{number}/{path.relative_to(source)}"
                    if name.isascii() and name.isprintable() and _is_small_text(path):
                        yield name, path


def _is_small_text(path):
    is_readable = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
    return is_readable and 0 < path.stat().st_size <= MOST_BYTES and b"\0" not in path.read_bytes()


def make(bare, count):
    """Its branch is main."""
    files, chance = list(itertools.islice(text_files(), count)), random.Random(1)
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", bare], check=True)
    command = ["git", "-C", bare, "-c", "core.compression=1", "fast-import", "--quiet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as importer:
        for start in range(0, count, ADDED):
            author = f"Owner <owner@example.invalid> {1_500_000_000 + start * 600} +0000"
            importer.stdin.write(f"commit refs/heads/main\ncommitter {author}\ndata 4\nWork\n".encode())
            edited = [files[chance.randrange(start)] for _ in range(EDITED if start else 0)]
            for name, path in (*files[start : start + ADDED], *edited):
                content = path.read_bytes() + b"# %d\n" % start
                importer.stdin.write(b"M 644 inline %s\ndata %d\n%s\n" % (name.encode(), len(content), content))
    assert importer.returncode == 0
