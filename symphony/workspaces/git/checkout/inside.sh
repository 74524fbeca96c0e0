# What runs in a workspace's sandbox. The agent may have changed anything here, so no result is trusted further than
# the agent itself. The caller also sets branch and base_name, and defines `submodules`.

enter() { # WORKSPACE
  cd "$1"
  export GIT_CEILING_DIRECTORIES=${1%/*}
}

# Makes a workspace whole that is older than `repository`, has lost its .git, or whose mirror has moved.
mend() {
  [[ ! -f .git ]] || detach_from_worktrees
  if [[ -d .git-own && ! -f .git/HEAD ]]; then
    echo "its .git is not a folder" >&2
    exit 96 # no sandbox lets .git be replaced, so that is done from outside
  fi
  [[ -f .git/HEAD && -f .git/config && -d .git/refs ]] || start_repository . "$base"
  borrow .git "$mirror" "$settings"
  if ! git rev-parse -q --verify HEAD >/dev/null; then
    git read-tree "$base"
    git ls-files -z --deleted | git checkout-index -qz --stdin
    git update-index -q --refresh || true
    git symbolic-ref HEAD "refs/heads/$branch"
    git rev-parse -q --verify HEAD >/dev/null || git update-ref HEAD "$base"
  fi
}

# A linked worktree keeps its commits in somebody's checkout, which is not ours to change.
detach_from_worktrees() {
  local head own=.git-draft/.git
  head=$(git rev-parse --verify HEAD)
  rm -rf .git-draft .git-own
  start_repository .git-draft "$base"
  borrow $own "$mirror" "$settings"
  printf '%s\n' "$head" "^$base" | GIT_ALTERNATE_OBJECT_DIRECTORIES=$mirror/objects git pack-objects -q --revs --stdout |
    git --git-dir=$own index-pack --stdin >/dev/null
  echo "$head" >$own/HEAD
  git --git-dir=$own read-tree "$head"
  git --git-dir=$own --work-tree=. update-index -q --refresh || true
  mv $own .git-own
  rmdir .git-draft
}

# Only between runs, when no git of the agent's can be at work.
drop_stale_locks() {
  [[ ! -d .git ]] || find .git -name objects -prune -o -name '*.lock' -type f -exec rm -f {} +
}

unfinished() {
  local file
  for file in rebase-merge:rebase rebase-apply:rebase MERGE_HEAD:merge CHERRY_PICK_HEAD:cherry-pick REVERT_HEAD:revert; do
    [[ ! -e .git/${file%:*} ]] || { echo "${file#*:}" && return; }
  done
}

holds() { git merge-base --is-ancestor "$2" "$1" 2>/dev/null; } # COMMIT ANCESTOR

once_held() { [[ -z $(git rev-list -g HEAD -- | sed 's/^/^/' | git rev-list -1 --stdin "$1") ]]; } # COMMIT

# Ends with a line that says whether HEAD has TIP.
refresh() { # TIP SEEN LANDED
  local head tree merged=1
  drop_stale_locks
  mend
  put_back
  leave_read_only "$1"
  git fetch -q --prune --no-prune-tags --force --update-shallow --no-recurse-submodules "$mirror" \
    '+refs/heads/*:refs/remotes/origin/*'
  git fetch -q --no-prune --no-recurse-submodules "$mirror" '+refs/tags/*:refs/tags/*'
  git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$base_name"
  head=$(git rev-parse HEAD)
  if [[ -z $(unfinished) ]] && ! git rev-parse -q --verify "refs/heads/$branch" >/dev/null; then
    git update-ref "refs/heads/$branch" "$head"
    git symbolic-ref HEAD "refs/heads/$branch"
  fi
  if [[ $3 && -z $(unfinished) ]] && holds "$3" "$head"; then
    git reset -q --keep "${1:-$base}" || merged=
  elif [[ -z $1 ]] || holds "$head" "$1" || { [[ $1 == "$2" ]] && once_held "$1"; }; then
    : # the agent has the tip, or has rewritten it
  elif [[ $(unfinished) ]]; then
    merged=
  elif holds "$1" "$head" || holds "$base" "$head" || [[ $head == "$2" ]]; then
    git reset -q --keep "$1" || merged=
  elif tree=$(git merge-tree --write-tree "$head" "$1"); then
    # Made apart from the files, so that neither a kill nor a conflict leaves a merge half done.
    git reset -q --keep "$(git commit-tree "$tree" -p "$head" -p "$1" -m "Merge origin/$branch")" || merged=
  else
    merged=
  fi
  moved=
  [[ $(git rev-parse HEAD) == "$head" ]] || moved=1
  submodules submodule
  printf '\nsymphony-refreshed:%s\n' "$merged"
}

# For the queue's workspace. Ignored files stay, since dependencies are among them.
put() { # COMMIT
  drop_stale_locks
  mend
  rm -f .git/info/sparse-checkout .git/info/attributes
  [[ -z $(git ls-files -v -- . ${read_only:+$(printf ':!%s ' $read_only)} | grep -v '^H' || true) ]] || rm .git/index
  leave_read_only "$1"
  git update-ref "refs/remotes/origin/$base_name" "$base"
  git checkout -q --force -B "$branch" "$1"
  git clean -qffd || [[ -z $(git ls-files --others --exclude-standard) ]] # a sandbox's mount points cannot go
  moved=all
  submodules submodule
}

as_patterns() { sed 's/[][\\*? ]/\\&/g'; }

ignore_untracked() {
  mkdir -p .git/info
  git ls-files -z --others --directory --exclude-standard | tr '\0' '\n' | as_patterns | sed 's|^|/|' >.git/untracked
  cat .git/untracked >>.git/info/exclude
  rm .git/untracked
}

start_outbox() { # NAME
  rm -rf "$1" .git/outbox
  mend
  put_back
  mkdir .git/outbox
  export GIT_OPTIONAL_LOCKS=0
}

# Prints the paths in .git of LFS files that the mirror lacks.
new_lfs_files() (
  cd .git
  for file in lfs/objects/*/*/*; do [[ ! -f $file || -f $mirror/$file ]] || echo "$file"; done
)

# Prints those that the saved commits point to, so that the saved work needs no mirror.
saved_lfs_files() (
  cd .git
  [[ -d lfs || -d $mirror/lfs ]] || exit 0
  git rev-list --objects --no-object-names --filter=blob:limit=1k --glob=refs/saved "^$base" | git cat-file --batch |
    tr -d '\0' | sed -nE 's|^oid sha256:(([0-9a-f]{2})([0-9a-f]{2})[0-9a-f]{60})$|lfs/objects/\2/\3/\1|p' | sort -u |
    while read -r file; do
      [[ -f $file || ! -f $mirror/$file ]] || { mkdir -p "${file%/*}" && cp "$mirror/$file" draft && mv draft "$file"; }
      [[ ! -f $file ]] || echo "$file"
    done
)

close_outbox() { # NAME LFS_FILES
  { (cd .git && ls -d outbox/*) && "$2"; } | COPYFILE_DISABLE=1 tar -chf "$PWD/$1" -C .git -T -
  rm -rf .git/outbox
}

# Leaves HEAD, the state of the files, the commits that the mirror lacks, and the evidence.
hand_in() { # OUTBOX KNOWN MOST_EVIDENCE_BYTES EVIDENCE...
  local commit file number=0 left=$3 shown=()
  start_outbox "$1"
  for file in "${@:4}"; do
    number=$((number + 1))
    is_plain "$file" && ((left >= 0)) || continue
    head -c $((left + 1)) "./$file" >.git/outbox/evidence-$number
    left=$((left - $(wc -c <.git/outbox/evidence-$number)))
    shown+=(-x "/$(printf %s "$file" | as_patterns)")
  done
  git rev-parse HEAD >.git/outbox/head
  unfinished >.git/outbox/unfinished
  git status --porcelain -z --no-renames --untracked-files=normal --ignore-submodules=none >.git/outbox/status
  git ls-files -z --others --directory --no-empty-directory --exclude-standard "${shown[@]}" >.git/outbox/untracked
  { cat .git/outbox/head && for commit in $2; do echo "^$commit"; done; } |
    git pack-objects -q --revs --stdout --delta-base-offset >.git/outbox/pack
  close_outbox "$1" new_lfs_files
}

is_plain() { # FILE, to which no link may lead
  local path=./$1
  [[ -f $path ]] || return 1
  while [[ $path != . ]]; do
    [[ ! -L $path ]] || return 1
    path=${path%/*}
  done
}

# Evidence need not be committed, so nothing may pass `verify` thanks to it.
stash_untracked() { # FILE...
  local file
  git --literal-pathspecs ls-files -z --others --exclude-standard -- "$@" | while IFS= read -rd '' file; do
    mkdir -p "$(dirname ".git/stashed/$file")"
    mv -f "./$file" ".git/stashed/$file"
  done
}

put_back() {
  [[ ! -d .git/stashed ]] || { cp -Rpn .git/stashed/. . || true; rm -rf .git/stashed; }
}

# Ends with HEAD, and the first tracked files that differ from it.
differences() {
  put_back
  printf '\nsymphony-head:%s\n' "$(git rev-parse HEAD)"
  GIT_OPTIONAL_LOCKS=0 git status --porcelain --no-renames --untracked-files=no | sed -n '1,50s/^.../symphony-changed:/p'
}

# Leaves a bundle of all that is in neither the base nor LANDED, and an archive of repositories inside with changes.
save() { # OUTBOX LANDED
  local work tree commit number=0 entry
  drop_stale_locks
  start_outbox "$1"
  git for-each-ref --format='delete %(refname)' refs/saved | git update-ref --stdin
  git status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=none |
    while IFS= read -rd '' entry; do [[ ! -e ${entry:3}/.git ]] || printf '%s\0' "./${entry:3}"; done >.git/nested
  [[ ! -s .git/nested ]] || tar -cf .git/outbox/nested --null -T .git/nested
  work=$(git rev-parse HEAD)
  tree=$(
    export GIT_INDEX_FILE=$PWD/.git/saving
    cp -p .git/index "$GIT_INDEX_FILE" || git read-tree HEAD
    # With LFS off, a changed large file goes into the bundle itself.
    git -c filter.lfs.process= -c filter.lfs.clean=cat -c filter.lfs.required=false add -A --ignore-errors >&2 || true
    git write-tree
  )
  rm -f .git/saving .git/nested
  [[ $tree == "$(git rev-parse 'HEAD^{tree}')" ]] || work=$(git commit-tree "$tree" -p "$work" -m 'Uncommitted files')
  git cat-file -e "${2:-$base}" 2>/dev/null || set -- "$1"
  holds "$base" "$work" || holds "${2:-$base}" "$work" || git update-ref refs/saved/work "$work"
  for commit in $(git for-each-ref --format='%(objectname)' refs/heads; git rev-list -g refs/stash -- 2>/dev/null); do
    [[ -z $(git rev-list -1 "$commit" --not "$base" "$work" $2 --glob=refs/saved) ]] ||
      git update-ref "refs/saved/other-$((++number))" "$commit"
  done
  [[ -z $(git for-each-ref refs/saved) ]] || git bundle create -q .git/outbox/bundle --glob=refs/saved "^$base"
  : >.git/outbox/done # tar makes no empty archive
  close_outbox "$1" saved_lfs_files
}
