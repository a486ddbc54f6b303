#!/usr/bin/env bats
# Either side is killed or stopped at random moments.
# shellcheck source=tests/stress/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# A recorder that is killed early may have no trace yet, or one with no process in it.
what_is_left_is_plausible() {
    [[ -e trace ]] || return 0
    report 2>/dev/null
    expect .complete false
    [[ $(query '.processes | length') == 0 ]] || is_plausible "$1"
    rm trace
}

@test "a recorder is killed 40 times, also while it attaches" {
    for workloads in "${word_sizes[@]}"; do
        toiling "$workloads" 4 2000
        for _ in {1..20}; do
            "$memtraced" record -q -o trace --pid "$target" 3>&- &
            nap 700
            kill -KILL $!
            wait $! || true
            what_is_left_is_plausible 4
        done
        ends_unharmed "$target"
    done
}

@test "a command loses no signal when its recorder is killed, 60 times" {
    for round in {1..60}; do
        start "$memtraced" record -q -o trace -- "$w64/audited" signal_storm
        nap 20
        kill -KILL "$target"
        eventually is_ready $((2 * round))
    done
    run ! grep lost out
}

@test "a command's recorder is killed 10 times" {
    for round in {1..10}; do
        start "$memtraced" record -q -o trace -- "${word_sizes[round % 2]}/audited" toil 4 0
        command=$(pgrep -P "$target" audited)
        started+=("$command")
        order g
        nap 200
        kill -KILL "$target"
        wait "$target" || true
        ends_unharmed "$command"
        what_is_left_is_plausible 4
    done
}

@test "a recorder that is stopped again and again is exact, or says what it lost" {
    for ring in 64M 256K; do
        start "$w32/audited" toil 4 2000
        attach --ring-size "$ring" --pid "$target"
        order g
        stutter "$recorder" 15
        halt
        stop_recorder
        is_plausible 4
        if [[ $ring == 64M ]]; then is_exact; else expect '[.complete, .lost_events > 0]' '[false, true]'; fi
        kill "$target"
    done
}

@test "a target that is stopped again and again is counted exactly" {
    start "$w64/audited" toil 4 2000
    attach --pid "$target"
    order g
    stutter "$target" 15
    halt
    stop_recorder
    is_exact
}

@test "a target is killed in mid-call 40 times, and no heap error is made up" {
    signals=(KILL ABRT SEGV BUS TERM)
    for round in {1..40}; do
        signal=${signals[round % 5]}
        start "${word_sizes[round % 2]}/audited" toil 2 0
        attach --pid "$target"
        order g
        nap 100
        kill "-$signal" "$target"
        wait "$recorder"
        report
        expect '[p.state, p.signal, p.native.allocs > 0]' "[\"killed\", $(kill -l "$signal"), true]"
        is_plausible 2
    done
}

@test "a daemon is stopped and killed 10 times, around its tracing of malloc" {
    for round in {1..10}; do
        toiling "${word_sizes[round % 2]}" 4 2000 400
        watch --pid "$target" --growth-time 1 --auto-trace --trace-for 0.5
        nap 2000
        stutter "$daemon" 5
        kill -KILL "$daemon"
        wait "$daemon" || true
        ends_unharmed "$target"
    done
    jq -e . state/alerts.jsonl >/dev/null
    for saved in state/*.mtrace; do
        cp "$saved" trace
        report
        is_plausible 4
    done
    grep -q malloc_trace state/alerts.jsonl
}
