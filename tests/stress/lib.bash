# What the stress tests share. Their target is the workload `audited`.
# shellcheck shell=bash disable=SC2034
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/../live/lib.bash"

BATS_TEST_TIMEOUT=300
RANDOM=${STRESS_SEED:-1}
word_sizes=("$w64" "$w32")

# nap MOST_MILLISECONDS
nap() {
    sleep "$((RANDOM % $1))e-3"
}

# order LETTER: returns once the target has carried it out.
order() {
    local before
    before=$(grep -c '^ready' out)
    printf %s "$1" >&"$input"
    eventually is_ready $((before + 1))
}

# toiling WORKLOADS ARGUMENT...
toiling() {
    start "$1/audited" toil "${@:2}"
    order g
}

# The target has checked its blocks all along. This sets `truth`.
halt() {
    order g
    truth=$(sed -n 's/^truth //p' out | tail -n 1)
}

# code_is_as_on_disk PID
code_is_as_on_disk() {
    local from to offset libc bytes=(dd 'iflag=skip_bytes,count_bytes' bs=1M status=none)
    IFS='- ' read -r from to offset libc < <(awk '/r-xp.*libc.so/ { print $1, $3, $6 }' "/proc/$1/maps")
    cmp <("${bytes[@]}" if="/proc/$1/mem" skip=$((0x$from)) count=$((0x$to - 0x$from))) \
        <("${bytes[@]}" if="$libc" skip=$((0x$offset)) count=$((0x$to - 0x$from)))
}

# ends_unharmed PID
ends_unharmed() {
    halt
    eventually code_is_as_on_disk "$1"
    kill "$1"
    eventually test ! -e "/proc/$1/fd/0"
}

stop_recorder() {
    kill -TERM "$recorder"
    wait "$recorder"
    report
}

# is_plausible THREADS: what holds at any moment, from whenever the recording began.
is_plausible() {
    expect '[p.errors[]?.message]' '[]'
    expect '[native | select(.frames[0] | startswith("make_")) |
        select(.live_bytes != .live_count * (.frames[0][5:] | tonumber))]' '[]'
    expect ".lost_events > 0 or ((via(\"work\") | total(.live_count)) <= $1 * 8 and
        (mapped(\"replace_area\") | total(.live_bytes)) <= $1 * 65536)" true
}

# For a recording that began before the work did.
is_exact() {
    expect '[.lost_events, p.errors, (p.native | .live_bytes, .allocs, .frees)]' "$(jq '[0, []] + .[:3]' <<<"$truth")"
    (($(query .lost_stacks))) ||
        expect '[.complete, (mapped("replace_area") | total(.live_bytes))]' "$(jq '[true, .[3]]' <<<"$truth")"
}

is_exact_or_says_so() {
    if (($(query .lost_events))); then expect .complete false; else is_exact; fi
}

# stutter PID TIMES
stutter() {
    for _ in $(seq "$2"); do
        nap 100
        kill -STOP "$1"
        nap 200
        kill -CONT "$1"
    done
}
