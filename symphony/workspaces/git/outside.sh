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
    was=$(cat "$1/.git/HEAD") && borrow "$1/.git" "$mirror" "$settings" && git -C "$1" diff-files --quiet && {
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
  local spares=${1%/*}/.spare/${mirror##*/} draft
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
  submodule_made() { [[ ! -d $1/$2/.git ]] || drop_lfs_links "$1/$2/.git"; }
  submodules submodule
  submodules submodule_made
  [[ ! -e $1 ]] || return 0
  mv "$draft" "$1"
  echo made
}

# Prints how many spares there are. Each is named ready.COMMIT.NUMBER, and is renamed while it is worked on.
stock() { # ROOT COUNT MOST_KB
  local spares=$1/.spare/${mirror##*/} draft size_kb=0 wanted ready spare step
  draft=$spares/stocking
  mkdir -p "$spares"
  rm -rf "$draft"
  renice -n 19 -p $$ >/dev/null 2>&1 || true
  shopt -s nullglob
  [[ ! -s $spares/size ]] || size_kb=$(<"$spares/size")
  find "$spares" -maxdepth 1 -name 'for.*' -cmin +1440 -exec rm -rf {} + || true # what killed starts left
  for ((step = 0; step < 1000; step++)); do
    wanted=$2 ready=("$spares"/ready.*)
    ((size_kb * wanted <= $3)) || wanted=$(($3 / size_kb))
    if ((${#ready[@]} > wanted)); then
      ! take_spare "$draft" 'ready.*' || rm -rf "$draft"
    elif ((${#ready[@]} < wanted)); then
      check_out "$draft"
      shelve new
    else
      for spare in "${ready[@]}" ''; do [[ ${spare##*/} == ready.$base.* ]] || break; done
      [[ $spare ]] || break
      take_spare "$draft" "${spare##*/}" || continue
      # Git reads every file that is as new as its index again and again, until the index is written a second later.
      if [[ $(<"$draft/.git/HEAD") != "$base" ]]; then
        check_out "$draft"
        shelve new
      else
        [[ $settled ]] || sleep 1
        settled=1
        git -C "$draft" update-index -q --refresh --force-write-index || true
        shelve "$base"
      fi
    fi
  done
  echo ${#ready[@]}
}

shelve() { # LABEL
  if [[ $1 == new ]]; then
    settled=
    size_kb=$(du -sk "$draft")
    size_kb=${size_kb%%[!0-9]*}
    replace "$spares/size" "$size_kb"
  fi
  # "new" sorts after every commit, so all are brought up to date before the one wait.
  mv "$draft" "$spares/ready.$1.$$-$RANDOM$RANDOM"
}
