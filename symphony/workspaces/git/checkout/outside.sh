# What runs on a host outside the sandbox. Git runs here only in the mirror and in checkouts that no agent has had.

# Prints git's version, the mirror's refs and the names of its LFS files.
survey() { # MIRROR
  local file
  command git version 2>/dev/null || echo none
  [[ ! -f $1/packed-refs ]] || cat "$1/packed-refs"
  for file in "$1"/lfs/objects/*/*/*; do [[ ! -f $file ]] || echo "${file##*/}"; done
}

# Reads refs, shallow commits and a pack. All refs are replaced by one rename, so a kill leaves no lock behind.
receive() { # MIRROR OBJECT_FORMAT CONFIG MOST_PACKS
  local refs= shallow= line packs
  umask 077
  while IFS= read -r line && [[ $line ]]; do refs+=$line$'\n'; done
  while IFS= read -r line && [[ $line ]]; do shallow+=$line$'\n'; done
  if [[ ! -f $1/packed-refs ]]; then
    rm -f "$1/config" "$1/config.lock" "$1/HEAD.lock"
    git init -q --bare --template= --object-format="$2" "$1"
    printf '%s' "$3" >>"$1/config"
  fi
  git --git-dir="$1" index-pack --stdin --fix-thin >/dev/null
  [[ -z $shallow ]] || replace "$1/shallow" "${shallow%$'\n'}"
  replace "$1/packed-refs" "${refs%$'\n'}"
  packs=("$1"/objects/pack/*.pack)
  ((${#packs[@]} <= $4)) || git --git-dir="$1" repack -dqn --geometric=2
}

receive_lfs() { # MIRROR
  local draft=$1/lfs/draft file name
  rm -rf "$draft"
  mkdir -p "$draft"
  tar -xof - -C "$draft"
  for file in "$draft"/*; do
    name=${file##*/}
    mkdir -p "$1/lfs/objects/${name:0:2}/${name:2:2}"
    mv -f "$file" "$1/lfs/objects/${name:0:2}/${name:2:2}/"
  done
}

# Prints the file that the sandbox left. It is first moved out of the agent's reach, where it cannot become a link.
take_outbox() { # WORKSPACE NAME
  local taken=${1%/*}/.outbox/${1##*/}
  mkdir -p "${taken%/*}"
  rm -rf "$taken"
  mv "$1/$2" "$taken"
  [[ -f $taken && ! -L $taken ]] || { echo "$2 is not a plain file" >&2; exit 1; }
  cat "$taken"
  rm -f "$taken"
}

# Puts the repository that the sandbox made for a linked worktree in place. No agent may be at work.
replace_git() { # WORKSPACE
  [[ -d $1/.git-own && ! -L $1/.git-own ]] || { echo ".git-own is not a folder" >&2; exit 1; }
  rmdir "$1/.git" 2>/dev/null || rm -f "$1/.git"
  mv "$1/.git-own" "$1/.git"
}

# Gives the read-only folders the base's files, or TIP's where that has changed them. Files that git never had stay.
update_read_only() { # WORKSPACE TIP
  local note=${1%/*}/.outbox/.written/${1##*/} draft=${1%/*}/.outbox/.draft/${1##*/} now=$base was names name
  export GIT_DIR=$mirror GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
  [[ -z $2 || -z $(git diff-tree --merge-base "$base" "$2" -- $read_only) ]] || now=$2
  was=$(cat "$note" 2>/dev/null) && names=$(git diff-tree --name-only "$was" "$now" -- $read_only 2>/dev/null) ||
    { was=$now && names=$(git ls-tree --name-only "$now" -- $read_only); }
  [[ $names ]] || return 0
  rm -rf "$draft"
  mkdir -p "$draft/files"
  cd "$draft/files"
  for name in $names; do [[ ! -e $1/$name && ! -L $1/$name ]] || cp -RPp "$1/$name" .; done
  GIT_INDEX_FILE=$draft/index git --work-tree=. read-tree "$was"
  GIT_INDEX_FILE=$draft/index git --work-tree=. restore --source="$now" --worktree -- $names
  for name in $names; do
    rm -rf "${1:?}/$name"
    [[ ! -e $name && ! -L $name ]] || mv "$name" "$1/"
  done
  replace "$note" "$now"
  rm -rf "$draft"
}

# Moves a spare checkout to DRAFT. Of many that try for one, the rename lets one win.
take_spare() { # DRAFT PATTERN
  local spare
  for spare in "${1%/*}"/$2; do
    [[ -d $spare ]] && mv "$spare" "$1" 2>/dev/null && return
  done
  return 1
}

# Brings the files of DRAFT, a spare or nothing, to the base. A spare that cannot simply follow is made anew.
check_out() { # DRAFT
  local was
  if [[ -d $1 ]]; then
    # Git reads every file that is as new as its index again and again. Nothing has written these since.
    touch "$1/.git/index" && was=$(<"$1/.git/HEAD") && borrow "$1/.git" "$mirror" "$settings" && git -C "$1" diff-files --quiet && {
      [[ $was == "$base" ]] || {
        git -C "$1" diff-tree -r --quiet "$was" "$base" -- '*.gitattributes' && git -C "$1" read-tree -mu "$was" "$base"
      }
    } 2>/dev/null || rm -rf "$1"
  fi
  if [[ ! -d $1 ]]; then
    start_repository "$1" "$base"
    borrow "$1/.git" "$mirror" "$settings"
    git -C "$1" read-tree --reset -u "$base"
  fi
  echo "$base" >"$1/.git/HEAD"
  drop_lfs_links "$1/.git"
}

# Git LFS makes hard links into the mirror, through which an agent could write it. In the sandbox it copies.
drop_lfs_links() { [[ ! -d $1/lfs ]] || rm -rf "$1/lfs"; }

# The workspace appears whole or not at all. Prints whether it was made. The caller defines `submodules`.
create() { # WORKSPACE BRANCH BASE_NAME
  local spares=${1%/*}/.spare/$stock_name note=${1%/*}/.outbox/.written/${1##*/} draft name
  draft=$spares/for.${1##*/}
  [[ ! -e $1 && ! -L $1 ]] || rmdir "$1" 2>/dev/null || return 0
  [[ -d $spares ]] || mkdir -p "$spares"
  [[ ! -e $draft ]] || rm -rf "$draft"
  take_spare "$draft" 'ready.*' || true
  check_out "$draft"
  cd "$draft"
  {
    printf '%s\n' "$base refs/heads/$2" "$base refs/remotes/origin/$3"
    git --git-dir="$mirror" for-each-ref --format='%(objectname) %(refname)' refs/tags
  } >.git/packed-refs
  mkdir -p .git/refs/remotes/origin .git/hooks .git/info
  echo "ref: refs/remotes/origin/$3" >.git/refs/remotes/origin/HEAD
  echo "ref: refs/heads/$2" >.git/HEAD
  [[ ! -e $note ]] || rm "$note"
  for name in $read_only; do
    [[ ! -e $name && ! -L $name ]] || { leave_read_only; replace "$note" "$base"; break; }
  done
  submodule_made() { [[ ! -d $1/$2/.git ]] || drop_lfs_links "$1/$2/.git"; }
  submodules submodule
  submodules submodule_made
  [[ ! -e $1 ]] || return 0
  mv "$draft" "$1"
  echo made
}

# Prints how many spares there are. Each is named ready.COMMIT.NUMBER, and is renamed while it is worked on.
stock() { # ROOT COUNT MOST_KB
  local spares=$1/.spare/$stock_name draft size_kb=0 is_measured= wanted ready spare step
  draft=$spares/stocking
  mkdir -p "$spares"
  touch "$spares"
  rm -rf "$draft"
  # Linux shares the processors among sessions first, and this is one of its own.
  { renice -n 19 -p $$; echo 19 >/proc/self/autogroup; } &>/dev/null || true
  shopt -s nullglob
  [[ ! -s $spares/size ]] || size_kb=$(<"$spares/size")
  # What killed starts left, and the spares of repositories that are no longer in use.
  find "$spares" -maxdepth 1 -name 'for.*' -cmin +1440 -exec rm -rf {} + || true
  find "$1/.spare" -mindepth 1 -maxdepth 1 -mtime +14 -exec rm -rf {} + || true
  for ((step = 0; step < 1000; step++)); do
    wanted=$2 ready=("$spares"/ready.*)
    ((size_kb * wanted <= $3)) || wanted=$(($3 / size_kb))
    if ((${#ready[@]} > wanted)); then
      ! take_spare "$draft" 'ready.*' || rm -rf "$draft"
      continue
    elif ((${#ready[@]} == wanted)); then
      for spare in "${ready[@]}" ''; do [[ ${spare##*/} == ready.$base.* ]] || break; done
      [[ $spare ]] || break
      take_spare "$draft" "${spare##*/}" || continue
    fi
    check_out "$draft"
    if [[ -z $is_measured ]]; then
      is_measured=1 size_kb=$(du -sk "$draft")
      size_kb=${size_kb%%[!0-9]*}
      replace "$spares/size" "$size_kb"
    fi
    mv "$draft" "$spares/ready.$base.$$-$RANDOM$RANDOM"
  done
  echo ${#ready[@]}
}
