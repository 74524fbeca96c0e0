# Sourced by the launchers. `prepare EXTRAS` makes .venv on first use, and again after setup.cfg has changed.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

prepare() {
  local stamp=$venv/installed-$1 wanted
  wanted="$root $(cksum <"$root/setup.cfg")"
  [[ -e $stamp && $(<"$stamp") == "$wanted" ]] && return
  echo "Installing Symphony into $venv" >&2
  [[ -x $venv/bin/pip ]] || "${PYTHON:-python3}" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root[$1]" >&2
  echo "$wanted" >"$stamp"
}
