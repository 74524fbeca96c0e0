# What a worker runs on an SSH host. It is sent over the connection, so nothing is installed there.
# Written for bash 3.2 and the common POSIX tools. Nothing in it may contain a NUL, which ends a request.

# Takes requests until the worker hangs up or falls silent, then ends every run that it was told to guard.
serve() { # BOUNDARY SILENCE_S
  boundary=$1 guarded=()
  export LC_ALL=C
  exec 2>/dev/null
  trap '' HUP PIPE
  trap 'for run in "${guarded[@]}"; do eval "end $run"; done' EXIT
  while IFS= read -rd '' -t "$2" request; do eval "$request"; done
}

# In the background, so that a slow disk cannot keep the lease from running out.
answer() {
  {
    { complaint=$("$@" 2>&1 >&3); } 3>&1
    printf '%s' "$boundary$?$boundary$complaint$boundary"
  } &
}

refuse() {
  echo "$1" >&2
  return 1
}

resolve() {
  local rest=$1 first=${1%%/*} path= part target hops=0 home='^~[A-Za-z0-9._-]*$'
  [[ $first =~ $home ]] && eval "target=$first" && rest=$target${rest:${#first}}
  [[ $rest == /* ]] || rest=$HOME/$rest
  while [[ $rest ]]; do
    part=${rest%%/*}
    rest=${rest:${#part}+1}
    if [[ $part == .. ]]; then
      path=${path%/*}
    elif [[ -z $part || $part == . ]]; then
      continue
    elif [[ -L $path/$part ]] && ((hops++ < 40)); then
      target=$(readlink -n "$path/$part" && echo .) || return
      [[ $target == /* ]] && path=
      rest=${target%.}/$rest
    else
      path=$path/$part
    fi
  done
  printf '%s' "${path:-/}"
}

kind() {
  if [[ -L $1 ]]; then
    printf link
  elif [[ -d $1 ]]; then
    printf folder
  elif [[ -e $1 ]]; then
    printf file
  else
    printf missing
  fi
}

names() {
  [[ -d $1 ]] || return 0
  [[ -r $1 ]] || refuse 'Permission denied' || return
  local path
  shopt -s dotglob nullglob
  for path in "$1"/*; do printf '%s/' "${path##*/}"; done
}

# The plus tells an empty file from none.
contents() {
  [[ -f $1 ]] || return 0
  printf +
  head -c 4096 <"$1"
}

claim() {
  local draft=$1.$$-$RANDOM.draft
  if [[ $(kind "$1") == missing ]]; then
    set -o noclobber
    printf '%s' "$2" >"$draft" && { sync "$draft" 2>/dev/null; ln "$draft" "$1"; }
    rm -f "$draft"
    [[ -e $1 ]] || return
  fi
  contents "$1"
}

move() {
  [[ $(kind "$2") == missing ]] || refuse 'File exists' || return
  mv -- "$1" "$2"
}

free_space() {
  local path=$1
  while [[ $path == /?* && ! -e $path ]]; do path=${path%/*}; done
  df -Pk -- "${path:-/}"
}

has_proc() { [[ -r /proc/self/environ ]]; }

# Prints the pids that carry a label. It fails where it could not look, since no pid counts as proof.
labelled() { # VARIABLE=TAG MARK
  local listing pid rest
  if has_proc; then
    listing=$(cd /proc && echo "$1" 2>/dev/null | grep -lsF -e "$1" -e " $2 " [0-9]*/environ [0-9]*/limits -)
    [[ $listing == *'(standard input)' ]] || refuse 'grep could not search /proc' || return
    for pid in $listing; do [[ $pid != */* ]] || echo "${pid%/*}"; done
  else
    listing=$(ps axeww -o pid= -o command=) || return
    while read -r pid rest; do [[ " $rest" != *" $1"* ]] || echo "$pid"; done <<<"$listing"
  fi
}

# Fills parent, group and born, by pid, for every process that has not exited.
survey() {
  local file pid rest parent_id group_id state
  parent=() group=() born=()
  if has_proc; then
    for file in /proc/[0-9]*/stat; do
      rest=
      read -rd '' rest 2>/dev/null <"$file"
      pid=${rest%% *}
      set -- ${rest##*) }
      # A zombie with several threads is still at work.
      [[ $pid && ($1 != Z || ${18} -gt 1) ]] && parent[pid]=$2 group[pid]=$4 born[pid]=${20}
    done
  else
    while read -r pid parent_id group_id state rest; do
      [[ $state == Z* ]] || parent[pid]=$parent_id group[pid]=$group_id born[pid]=$rest
    done < <(ps ax -o pid= -o ppid= -o pgid= -o stat= -o lstart=)
  fi
  [[ ${born[$$]} ]] || refuse 'the processes could not be listed'
}

# Adds to found the descendants of its processes, and all that share a session with one.
add_relatives() {
  local pid count=0 groups=()
  while ((count < ${#found[@]})); do
    count=${#found[@]}
    for pid in "${!found[@]}"; do groups[group[pid]]=1; done
    for pid in "${!born[@]}"; do
      [[ ${group[pid]} != "${group[$$]}" && (${found[parent[pid]]} || ${groups[group[pid]]}) ]] && found[pid]=${born[pid]}
    done
  done
}

end() { # VARIABLE=TAG MARK GRACE_S PATIENCE_S
  local began=$SECONDS pause=0.01 found=() asked=() seeds earlier= pid
  while seeds=$(labelled "$1" "$2") || return; do
    # A process may have forked and exited between two looks, so the end is a look that shows nothing new.
    [[ ${#found[@]} == 0 && (-z $seeds || $seeds == "$earlier") ]] && return 0
    earlier=$seeds
    survey || return
    # A process stays known once found: it can lose its labelled parent while the others die.
    for pid in "${!found[@]}"; do [[ ${found[pid]} == "${born[pid]}" ]] || unset "found[$pid]"; done
    for pid in $seeds; do [[ ${born[pid]} ]] && found[pid]=${born[pid]}; done
    add_relatives
    ((SECONDS - began <= $4)) || refuse "process ${!found[*]} outlives SIGKILL" || return
    for pid in "${!found[@]}"; do
      if ((SECONDS - began > $3)); then
        kill -KILL "$pid"
      elif [[ -z ${asked[pid]} ]]; then
        kill -TERM "$pid"
        kill -CONT "$pid"
        asked[pid]=1
      fi
    done 2>/dev/null
    [[ ${#found[@]} == 0 ]] || sleep $pause
    pause=0.1
  done
}
