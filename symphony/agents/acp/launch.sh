# Runs in the sandbox, and starts an ACP agent with folders of its own.
# Arguments: the private folder, Symphony's settings for OpenCode, and the user's command.
own=$1 config=${XDG_CONFIG_HOME:-$HOME/.config} data=${XDG_DATA_HOME:-$HOME/.local/share}
export XDG_CONFIG_HOME=$own/config XDG_DATA_HOME=$own/data XDG_STATE_HOME=$own/state XDG_CACHE_HOME=$own/cache
export NO_PROXY=${NO_PROXY:-${no_proxy-}},127.0.0.1 no_proxy=${no_proxy:-${NO_PROXY-}},127.0.0.1
mkdir -p "$XDG_CONFIG_HOME/opencode" "$XDG_DATA_HOME/opencode" "$XDG_STATE_HOME" "$XDG_CACHE_HOME" || exit

# OpenCode must write beside its settings. Links show the user's own, which stay read-only or hidden.
link_entries() {
  local entry entries=()
  for entry in "$1"/*; do
    [[ ! -e $entry || -d $2/${entry##*/} ]] || entries+=("$entry")
  done
  ((${#entries[@]} == 0)) || ln -sf -- "${entries[@]}" "$2"
}
link_entries "$config" "$XDG_CONFIG_HOME"
link_entries "$config/opencode" "$XDG_CONFIG_HOME/opencode"
[[ ! -e $data/opencode/auth.json ]] || ln -sf -- "$data/opencode/auth.json" "$XDG_DATA_HOME/opencode"

# A wrapper can hide which agent this is, and others ignore these variables, so they are always set.
# Without a password, OpenCode's own port shows its sessions and keys to every user of the machine.
OPENCODE_SERVER_PASSWORD=$(head -c 24 /dev/urandom | base64) || exit
export OPENCODE_SERVER_PASSWORD OPENCODE_DISABLE_PROJECT_CONFIG=1 OPENCODE_DISABLE_AUTOUPDATE=1
mkdir -p "$own/settings" && printf %s "$2" >"$own/settings/opencode.json" || exit
# A sub-agent that asks for leave hangs, so what would be asked is allowed. Only a plugin sees the user's rules from all
# their files. The last rule wins: `**` overrides OpenCode's defaults, and is a key that the user's rules will not have.
cat >"$own/settings/unattended.js" <<'END' || exit
const unasked = (rules) => JSON.parse(JSON.stringify(rules ?? {}), (_, action) => (action === "ask" ? "allow" : action))
export default async () => ({
  config(config) {
    config.permission = { "**": "allow", ...unasked(config.permission), "question*": "deny", "plan_*": "deny" }
    for (const agent of Object.values(config.agent ?? {})) agent.permission = unasked(agent.permission)
  },
})
END
# With any plugin it would not start until npm had sent a package that ours does not need.
for folder in "$XDG_CONFIG_HOME/opencode" "$own/settings"; do
  mkdir -p "$folder/node_modules" || exit
  [[ -e $folder/package-lock.json ]] ||
    echo '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}' >"$folder/package-lock.json"
done
if [[ -z ${OPENCODE_CONFIG-} ]]; then
  export OPENCODE_CONFIG=$own/settings/opencode.json
elif [[ -z ${OPENCODE_CONFIG_CONTENT-} ]]; then
  export OPENCODE_CONFIG_CONTENT=$2
else
  export OPENCODE_CONFIG_DIR=${OPENCODE_CONFIG_DIR:-$own/settings}
fi
exec bash --norc -c "$3"
