# Runs a script through the Bash tool of `claude mcp serve`, which asks no model and has Claude Code's own sandbox.
# Arguments: a folder that the sandbox can write, the script, and the command that starts the server.
folder=$(mktemp -d "$1/XXXXXX") || exit
printf %s "$2" >"$folder/script" && : >"$folder/output" && : >"$folder/status" && : >"$folder/server" || exit
# The script could swap these for symlinks to a secret, so they are opened before it runs.
exec 4<"$folder/output" 5<"$folder/status" 6<"$folder/server" 7>>"$folder/server"

requests() {
  local client='"capabilities":{},"clientInfo":{"name":"symphony","version":"1"}'
  local run='bash --norc \"$SYMPHONY_SCRIPT/script\" \"$SYMPHONY_NETWORK\" >>\"$SYMPHONY_SCRIPT/output\" 2>&1 </dev/null'
  run+='; echo $? >>\"$SYMPHONY_SCRIPT/status\"'
  local call='"name":"Bash","arguments":{"command":"'$run'","timeout":'$BASH_MAX_TIMEOUT_MS'}'
  printf '{"jsonrpc":"2.0",%s}\n' \
    '"id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26",'"$client"'}' \
    '"method":"notifications/initialized"' \
    '"id":"ran","method":"tools/call","params":{'"$call"'}'
}

# The caller keeps the time, and ends the server.
export SYMPHONY_SCRIPT=$folder SYMPHONY_NETWORK=$(readlink /proc/self/ns/net) BASH_MAX_TIMEOUT_MS=2147483647
exec 8< <(exec 2>&7; eval "$3" < <(requests; exec sleep infinity))
grep -m1 -F '"id":"ran"' <&8 >&7 &
tail -c +1 -f -s 0.02 --pid=$! <&4 2>/dev/null
read -r status <&5
[[ $status =~ ^[0-9]{1,3}$ ]] && exit "$status"
echo "Claude Code did not run the command to its end: $(tail -c 600 <&6)"
exit 125
