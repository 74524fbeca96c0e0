# Functions for a checkout, inside the sandbox or outside. Written for bash 3.2 and the common POSIX tools.
# The caller sets: mirror (its path on this host), base (a commit) and settings (the text of a git config file),
# and read_only (names at the top of a workspace that its sandbox lets nothing write).
set -e -o pipefail
unset CDPATH GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_LFS_SKIP_SMUDGE
export LC_ALL=C GIT_TERMINAL_PROMPT=0 GIT_DEFAULT_REF_FORMAT=files GIT_NO_REPLACE_OBJECTS=1

git() {
  command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c submodule.recurse=false -c checkout.workers=0 "$@"
}

need_lfs() { command -v git-lfs >/dev/null || exit 97; }

start_repository() { # FOLDER COMMIT
  local hashing=sha1
  [[ ${#2} == 40 ]] || hashing=sha256
  git init -q --template= --object-format=$hashing "$1"
}

# Also repairs a repository whose mirror has moved. The settings have a file of their own, which is replaced whole.
borrow() { # GIT_FOLDER MIRROR SETTINGS
  local file=$1/objects/info/alternates lines=$2/objects line
  if [[ -f $file ]]; then
    while IFS= read -r line || [[ $line ]]; do
      [[ $line != /* || -d $line ]] || line="#$line"
      [[ ${line#\#} == "$2/objects" ]] || lines+=$'\n'$line
    done <"$file"
  fi
  replace "$file" "$lines"
  replace "$1/symphony.config" "${3%$'\n'}"
  if [[ $(<"$1/config") != *symphony.config* ]]; then
    [[ $(<"$1/config") != *'"origin"'* ]] || git config --file "$1/config" --remove-section remote.origin || true
    printf '[include]\n\tpath = symphony.config\n' >>"$1/config"
  fi
  [[ ! -f $2/shallow || -f $1/shallow ]] || cp "$2/shallow" "$1/shallow"
}

replace() { # FILE TEXT
  [[ -f $1 && $(<"$1") == "$2" ]] && return
  [[ -d ${1%/*} ]] || mkdir -p "${1%/*}"
  printf '%s\n' "$2" >"$1.draft"
  mv -f "$1.draft" "$1"
}

# A merge would fail on a file that git cannot write. So git is told to leave those alone, and `update_read_only` keeps
# them up to date from outside.
leave_read_only() { # COMMIT that is about to be checked out
  local name note=.git/info/read-only was=
  [[ ! -f $note ]] || was=$(<"$note")
  if [[ $was && $was != "$read_only" ]]; then # the agent or its sandbox has changed
    git config core.sparseCheckout false
    rm -f .git/info/sparse-checkout
    for name in $was; do
      replace .git/info/exclude "$(grep -vxF "/$name" .git/info/exclude)"
      git ls-files -z -- "$name" | git update-index -z --no-skip-worktree --stdin
      git checkout -q -- "$name" 2>/dev/null || true
    done
    rm "$note"
  fi
  [[ $read_only ]] || return 0
  [[ -f $note || $(for name in HEAD "$base" $1; do git ls-tree "$name" -- $read_only; done) ]] || return 0
  [[ -f .git/info/sparse-checkout ]] || replace .git/info/sparse-checkout "$(echo '/*' && printf '!/%s\n' $read_only)"
  if [[ ! -f $note ]]; then
    git config core.sparseCheckout true
    git config sparse.expectFilesOutsideOfPatterns true
    printf '\n/%s\n' $read_only >>.git/info/exclude
    echo "$read_only" >"$note"
  fi
  git ls-files -z -- $read_only | git update-index -z --skip-worktree --stdin || true # not during a conflict in them
}

# Sets up a submodule. One that exists follows its parent only if `moved` is set, and never leaves commits behind.
submodule() ( # PARENT PATH NAME MIRROR SETTINGS
  cd "$1" 2>/dev/null && [[ -e .git ]] && pinned=$(git rev-parse -q --verify ":0:$2") || exit 0
  git config --replace-all "submodule.$3.url" "$4"
  git config --replace-all "submodule.$3.active" true
  [[ -e $2/.git ]] || start_repository "./$2" "$pinned"
  cd "./$2"
  borrow "$(git rev-parse --absolute-git-dir)" "$4" "$5"
  git fetch -q --tags --force --update-shallow --no-recurse-submodules "$4" '+refs/heads/*:refs/remotes/origin/*' \
    '+refs/symphony/pinned/*:refs/remotes/pinned/*'
  git cat-file -e "$pinned" 2>/dev/null || exit 0
  if [[ $moved == all ]] || ! git rev-parse -q --verify HEAD >/dev/null; then
    git checkout -q --force --detach "$pinned"
    [[ $moved != all ]] || git clean -qffd
  elif [[ $moved && -z $(git rev-list -1 HEAD --not --remotes) ]]; then
    git checkout -q --detach "$pinned" || true
  fi
)
