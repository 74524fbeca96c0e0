# Reads the login profile as `bash -l` would, in a shell that must then run a command. Bash reads this as BASH_ENV.
# `symphony_path` is the PATH that goes before the system's, if there is one. Written for bash 3.2.
eval "exec ${BASH_ENV##*/}<&-"
if [[ $SYMPHONY_BASH_ENV ]]; then BASH_ENV=$SYMPHONY_BASH_ENV; else unset -v BASH_ENV; fi
unset -v SYMPHONY_BASH_ENV

# In a subshell, to leave the profile's BASH_REMATCH alone.
symphony_ends_shell() (
  value='("[^"]*"|'\''[^'\'']*'\''|[$][(][^()]*[)]|[^ "'\''`()\])*'
  pattern="^([A-Za-z_0-9]+=$value )*((builtin|command) )?[\\]?(exec [^0-9<>{&]|(exit|logout) )"
  [[ "$1 " =~ $pattern ]]
)

# `exec PROGRAM` and `exit` end only the file or function that they are in. An `exec` that redirects still works.
set -T
trap 'case " $BASH_COMMAND " in *[\ \\]exec\ [!0-9\<\>{\&]* | *[\ \\]exit\ * | *\ logout\ *)
  ((BASH_SUBSHELL)) || ! symphony_ends_shell "$BASH_COMMAND" || return 0
esac' DEBUG

# With `||`, a profile's `set -e` does not end the shell.
if [[ -r /etc/profile ]]; then . /etc/profile || :; elif [[ -r /usr/etc/profile ]]; then . /usr/etc/profile || :; fi
symphony_system_path=$PATH
[[ -z $symphony_path || $PATH == "$symphony_path" ]] || PATH=$symphony_path:$PATH

if [[ -r ~/.bash_profile ]]; then
  . ~/.bash_profile || :
elif [[ -r ~/.bash_login ]]; then
  . ~/.bash_login || :
elif [[ -r ~/.profile ]]; then
  . ~/.profile || :
fi
[[ ! -r ${BASH_ENV-} ]] || . "$BASH_ENV" || :

# The user's profile may have read the system's again.
if [[ $symphony_path && :$PATH: != *:"$symphony_path":* && :$PATH: == *:"$symphony_system_path":* ]]; then
  PATH=${PATH%%"$symphony_system_path"*}$symphony_path:$symphony_system_path${PATH#*"$symphony_system_path"}
fi
