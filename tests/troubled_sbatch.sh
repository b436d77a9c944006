#!/usr/bin/env bash
# The tests' real sbatch, with the troubles of a busy cluster. Files in the folder $2 ask for them:
#   limit   the most jobs that the user may have submitted. A real QOS would need slurmdbd and a database.
#   script  a word for each coming submission: ok; late (a time-out, but accepted); lost (a time-out); no (a refusal)
clients=$1 troubles=$2
shift 2

fail() {
    printf 'sbatch: error: %s\n' "$@" >&2
    exit 1
}

if [[ -f $troubles/limit && $* =~ --array=1-([0-9]+) ]]; then
    if ((BASH_REMATCH[1] + $("$clients/squeue" --all --array --noheader | wc -l) > $(<"$troubles/limit"))); then
        fail QOSMaxSubmitJobPerUserLimit "Batch job submission failed: Job violates accounting/QOS policy" \
            "(job submit limit, user's size and/or time limits)"
    fi
fi
if [[ $* != *--test-only* && -f $troubles/script ]]; then
    read -r next rest <"$troubles/script"
    echo "$rest" >"$troubles/script"
fi
case ${next:-ok} in
ok) exec "$clients/sbatch" "$@" ;;
lost) fail "Batch job submission failed: Socket timed out on send/recv operation" ;;
no) fail "Batch job submission failed: Invalid account or account/partition combination specified" ;;
late)
    controller=$(<"$clients/../slurmctld.pid")
    { cat "$clients/../slurm.conf" && echo MessageTimeout=1; } >"$troubles/slurm.conf"
    trap 'kill -CONT "$controller"' EXIT
    kill -STOP "$controller"
    CLIENT_CONF=$troubles/slurm.conf "$clients/sbatch" "$@"
    ;;
esac
