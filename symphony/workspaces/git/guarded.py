"""The files that `merge: auto` leaves to a person, since they decide what is checked, run or allowed."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from symphony.workspaces.git.merges import fork_point, merge_trees
from symphony.workspaces.git.mirror import Mirror

# Each matches a whole path in lower case, or the start of one up to a slash.
_KINDS = {
    "the workflow": r"(.*/)?workflow\.md",
    "a CI definition": (
        r"\.(github|gitea|forgejo)/(workflows|actions)|(.*/)?[^/]*\.gitlab-ci\.ya?ml|\.gitlab/ci|\.ci|\.circleci"
        r"|\.buildkite|\.woodpecker|\.(woodpecker|drone|travis|cirrus|appveyor|mergify)\.ya?ml|(.*/)?jenkinsfile[^/]*"
        r"|(azure|bitbucket)-pipelines\.ya?ml|\.pre-commit-config\.ya?ml|\.husky|\.githooks"
    ),
    "who must review": r"(.*/)?codeowners",
    "an agent's settings": (
        r"(.*/)?(\.(codex|claude|agents|opencode|gemini|cursor)|\.mcp\.json|opencode\.jsonc?"
        r"|(agents|agents\.override|claude|claude\.local|gemini)\.md)"
    ),
    "where Symphony fetches from": r"\.gitmodules|\.lfsconfig",
}
_PATTERNS = {why: re.compile(f"(?:{pattern})(/.*)?", re.S) for why, pattern in _KINDS.items()}
_SCRIPT = "a script that a hook or verify starts"
_BEFORE_A_COMMAND = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|[!{]|if|then|elif|else|do|while|until|time|exec|command|env|nice|nohup|timeout|sudo|xargs"
    r"|xvfb-run|uv|poetry|pipenv|pdm|hatch|bundle|npx|run|source|\.|(ba|da|z|k)?sh|python[\d.]*|node|deno|bun|tsx"
    r"|ts-node|ruby|perl|php|rscript|pwsh|go|pipefail"
)
_READ_BY = {"make": ("makefile", "gnumakefile"), "just": ("justfile", ".justfile"), "task": ("taskfile.yml",)}
_PACKAGE_MANAGERS = re.compile(r"\b(npm|pnpm|yarn|bun)\b")


def guarded_files(
    mirror: Mirror, head: str, commands: Collection[str] = (), paths: Collection[str] = ()
) -> dict[str, str]:
    """The change's files that need a person, each with what it is.

    `commands` are the hooks and `verify`. `paths` are the workflow's own file and a committed board, relative to the
    repository's top.
    """
    base = mirror.tips().base
    merged, fork = merge_trees(mirror, base, head)[0], fork_point(mirror, base, head)
    # A rename on the base can carry an edit into a file that the change itself never names.
    changed = {path for pair in ((fork, head), (base, merged)) for path in _changed(mirror, *pair)}
    scripts = {name for command in commands for name in _started_by(command)}
    own = [posixpath.normpath(path).lower() for path in paths]

    def kind_of(path: str) -> str | None:
        lower = path.lower()
        if any(_overlaps(lower, each) for each in own):
            return "the workflow or its board"
        if any(
            f"/{lower}".endswith(f"/{name}") or name.endswith(f"/{lower}") or _overlaps(lower, name, False)
            for name in scripts
        ):
            return _SCRIPT
        if lower in (".github", ".gitea", ".forgejo", ".gitlab"):  # the folder has become a link
            return "a CI definition"
        return next((why for why, pattern in _PATTERNS.items() if pattern.fullmatch(lower)), None)

    linked = {target: why for link, target in _links(mirror, base) if (why := kind_of(link))}
    found = {}
    for path in sorted(changed):
        why = kind_of(path) or next((why for target, why in linked.items() if _overlaps(path, target)), None)
        if not why and posixpath.basename(path) == "package.json" and any(map(_PACKAGE_MANAGERS.search, commands)):
            why = _SCRIPT if _scripts_in(mirror, fork, path) != _scripts_in(mirror, head, path) else None
        if why:
            found[path] = why
    return found


def paths_in_checkouts(*paths: str) -> list[str]:
    """Each relative to the top of the checkout that holds it, with links followed and not."""
    found = []
    for path in map(Path, {*paths, *map(os.path.realpath, paths)}):
        if top := next((folder for folder in path.parents if (folder / ".git").exists()), None):
            found.append(str(path.relative_to(top)))
    return found


def _changed(mirror: Mirror, before: str, after: str) -> list[str]:
    return mirror.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after).split("\0")[:-1]


def _overlaps(path: str, other: str, or_below: bool = True) -> bool:
    """Whether `path` is `other`, a folder above it that has become a link, or something below it."""
    return f"{other}/".startswith(f"{path}/") or (or_below and path.startswith(f"{other}/"))


def _links(mirror: Mirror, commit: str) -> Iterator[tuple[str, str]]:
    rows = re.findall(r"(?:^|\0)120000 blob (\w+)\t([^\0]+)", mirror.git("ls-tree", "-r", "-z", commit))
    asked = "".join(f"{blob}\n" for blob, _ in rows).encode()
    targets = re.split(r"\n?\w+ blob \d+\n", mirror.git("cat-file", "--batch", source=asked))[1:] if rows else []
    for (_, link), target in zip(rows, targets, strict=False):
        yield link, posixpath.normpath(posixpath.join(posixpath.dirname(link), target))


def _started_by(command: str) -> Iterator[str]:
    """The ends of paths, in lower case. A file that is only an argument, as in `test -e README`, is none."""
    text = re.sub(r"\$\([^()]*\)(?=\"?/)|\$\{[^}]*\}|\$\w+", "$", command.replace("\\\n", " ").lower())
    for simple in re.split(r"[\n;&|()`]", text):
        # A quoted text may be one path with spaces, or the commands of `sh -c`.
        quoted = [re.sub(r"[\"']", "", word) for word in re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", simple)]
        for words in (quoted, " ".join(quoted).split()):
            place = next(
                (n for n, word in enumerate(words) if not _BEFORE_A_COMMAND.fullmatch(word.split("/")[-1])), None
            )
            for word in words[: len(words) if place is None else place + 1]:
                if "/" in word or (place is not None and word == words[place]):
                    yield re.sub(r"^(\.\./|/)+", "", posixpath.normpath(word.rpartition("$")[2] or "."))
            if place is None:
                continue
            yield from _READ_BY.get(words[place], ())
            if words[place] in _READ_BY:
                yield from (words[n + 1] for n, word in enumerate(words[:-1]) if word in ("-f", "--file"))
            if words[place - 1] == "-m":
                module = words[place].replace(".", "/")
                yield from (f"{module}.py", f"{module}/__main__.py")


def _scripts_in(mirror: Mirror, commit: str, path: str) -> object:
    with contextlib.suppress(ValueError, AttributeError, RecursionError):
        return json.loads(mirror.attempt("cat-file", "blob", f"{commit}:{path}").output).get("scripts")
    return None
