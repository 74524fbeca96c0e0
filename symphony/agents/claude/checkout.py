"""Readies a workspace for Claude Code: reads the repository's instructions, and keeps placeholders out of commits."""

from __future__ import annotations

import shlex

from symphony.agents.base import Place
from symphony.workspaces.git_folders import shared_git_folders

# Commands cannot write these. While one runs, each that is missing has a placeholder, which a kill leaves behind.
READ_ONLY_NAMES = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile", ".ripgreprc"),
    *(".vscode", ".zprofile", ".zshrc", ".claude"),
)
_PATTERNS = " ".join(f"/{name}" for name in READ_ONLY_NAMES)
_MARK = "symphony-instructions"
_MOST_BYTES = 56_000  # of a script's output, only the last 64 KiB are kept
# It runs in the sandbox, since any of these files may be a symlink to a secret.
PREPARE = f"""
if [[ -d .git && -w .git ]]; then
  mkdir -p .git/info
  grep -qsxF /{READ_ONLY_NAMES[0]} .git/info/exclude || printf '%s\\n' '' {_PATTERNS} >>.git/info/exclude
fi
echo {_MARK}
shopt -s globstar
for file in CLAUDE.md AGENTS.md .claude/CLAUDE.md CLAUDE.local.md .claude/rules/**/*.md; do
  [[ $file == AGENTS.md ]] && cmp -s AGENTS.md CLAUDE.md && continue
  [[ -f $file && -s $file ]] && printf '\\n## %s\\n\\n' "$file" && cat -- "$file"
done 2>/dev/null | head -c {_MOST_BYTES}
"""
_HEADING = """\
# The repository's instructions

The files below are the repository's own, cut short if they are very long. Where one names another as @path, read that.
A folder may have a CLAUDE.md or AGENTS.md of its own, and .claude/skills may hold skills: read those that apply.
"""


def instructions(output: str) -> str:
    """For the system prompt, from the output of PREPARE."""
    text = output.partition(f"{_MARK}\n")[2]
    return _HEADING + text if text.strip() else ""


def removing_placeholders(place: Place) -> str:
    """Shell text. Git's own lock is writable, and a file that git checks out is too. No symlink is followed."""
    own = [f"{place.workspace}/{name}" for name in (*READ_ONLY_NAMES, ".git")]
    paths = shlex.join([*own, *shared_git_folders(place.git_roots)])
    return f"find {paths} -maxdepth 1 -type f -empty ! -perm -u+w -delete 2>/dev/null; true"


def ignoring_placeholders(place: Place, folder: str) -> str:
    """Shell text for a worktree, or a repository yet to be made, where PREPARE has no list of its own to add to.

    It keeps two files in `folder`, which commands must be able to read.
    """
    own = f"{place.workspace}/.git"
    if place.shell.host.kind(own) == "folder":
        return ""
    listing, config = (shlex.quote(f"{folder}/git-{name}") for name in ("ignore", "config"))
    key = shlex.quote(f"includeIf.gitdir:{place.git_roots[0] if place.git_roots else own}.path")
    users = '"$(git -C / config --path core.excludesFile || echo "${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore")"'
    return (
        f"{{ cat {users} 2>/dev/null; printf '%s\\n' '' {_PATTERNS}; }} >{listing}; "
        f"git -C / config --file {config} core.excludesFile {listing}; n=${{GIT_CONFIG_COUNT:-0}}; "
        f"export GIT_CONFIG_KEY_$n={key} GIT_CONFIG_VALUE_$n={config} GIT_CONFIG_COUNT=$((n + 1)); "
    )
