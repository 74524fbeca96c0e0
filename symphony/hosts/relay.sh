# Runs a hook or an agent, given as the function `run`, at the far end of ssh or a launcher.
# Both wait while any process holds the output. Relays that can be dropped let them finish when the command does.
# They also hide the terminal that `srun -u` provides, at the sight of which git would start a pager.
trap '' TERM
exec 5> >(exec cat)
output=$!
exec 6> >(exec cat >&2 5>&-)
errors=$!
exec >/dev/null 2>&1
trap : TERM # only the command is asked to end; this shell and the relays stay to report on it
(run "$@") >&5 2>&6 5>&- 6>&-
status=$?
exec 5>&- 6>&-
for pause in 0.002 0.01 0.05 0.2 0.7; do
  kill -0 $output || kill -0 $errors || exit $status
  sleep $pause
done
kill -KILL $output $errors
exit $status
