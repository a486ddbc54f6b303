#!/usr/bin/env bats
# Many threads, processes, mappings and recorders.
# shellcheck source=tests/stress/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

@test "500 busy threads are counted exactly" {
    for workloads in "${word_sizes[@]}"; do
        start "$workloads/audited" toil 500 100000
        attach --pid "$target"
        order g
        sleep 2
        halt
        stop_recorder
        is_exact
        is_plausible 500
        expect p.va.threads 501
        kill "$target"
    done
}

@test "500 threads that never rest are counted exactly, or the loss is told" {
    start "$w64/audited" toil 500 0
    attach --pid "$target"
    order g
    sleep 2
    halt
    stop_recorder
    is_exact_or_says_so
    is_plausible 500
}

@test "10,000 threads, more than BPF's map of stacks holds, each keep their stack" {
    start "$w64/audited" wait thread_crowd 10000
    attach --pid "$target"
    order g
    finish
    expect '[.complete, of(1000000).frames, of(3000000).frames]' \
        '[true, ["make_100", "make_two"], ["make_300", "make_two"]]'
}

@test "each of 2,048 processes in a storm of forks has its own block" {
    record -- "$w64/audited" fork_storm 16 7
    expect '[.complete, (.processes[1:] | length, (map([.exit_status, .native.live_bytes]) | unique))]' \
        '[true, 2048, [[0, 100]]]'
}

@test "a storm of forks outlives its recorder, 10 times" {
    for _ in {1..10}; do
        : >out
        start "$memtraced" record -q -o trace -- "$w32/audited" wait fork_storm 8 7
        go
        nap 500
        kill -KILL "$target"
        eventually grep -q unharmed out
        report 2>/dev/null
        expect '[.processes[1:][] | select(.state == "exited").native.live_bytes] - [100]' '[]'
    done
}

@test "a daemon sees a leak through a storm of 25,600 forks, and keeps none of them" {
    own
    cp "$w32/audited" "${mine}s"
    watch --name "$mine*"
    in_background "./${mine}s" fork_storm 100 8
    storm=$!
    in_background "32/$mine" fast_leak 4
    await_alerts $! 'va warning, va critical, death info'
    report_alert $! va
    expect '(p.stacks | total(.live_bytes)) == p.va.used_bytes' true
    wait "$storm"
    soon_sees '[.processes[] | select(.state == "running")]' '[]'
}

@test "a daemon whose ring overflows still has the right sizes, and says what it lost" {
    toiling "$w32" 4 0
    watch --pid "$target" --ring-size 64K
    stutter "$daemon" 5
    halt
    soon_sees '[.complete, p.va.used_bytes, (p.stacks | total(.live_bytes))]' \
        "$("$memtraced" va --json --pid "$target" | jq '.processes[0].va.used_bytes | [false, ., .]')"
    expect '(mapped("replace_area") | total(.live_bytes)) <= 4 * 65536' true
}

@test "200 attaches and detaches under load" {
    toiling "$w64" 4 1000
    for _ in {1..200}; do
        "$memtraced" record -q -o trace --pid "$target" --duration "0.0$((RANDOM % 80 + 20))" 3>&-
        report
        expect '[.complete, p.native.allocs > 0]' '[true, true]'
        is_plausible 4
    done
    ends_unharmed "$target"
}

@test "a recorder stays exact while others, and a daemon, come and are killed" {
    for without in "" links; do
        export MEMTRACED_WITHOUT=$without
        start "$w32/audited" toil 4 2000
        attach --pid "$target"
        watch --pid "$target"
        order g
        for signal in INT KILL INT KILL INT KILL; do
            "$memtraced" record -q -o other --pid "$target" 3>&- &
            sleep 0.2
            nap 500
            kill "-$signal" $!
            wait $! || true
        done
        kill -KILL "$daemon"
        halt
        stop_recorder
        is_exact
        order g
        ends_unharmed "$target"
    done
}

@test "va shows a whole map of a process that does nothing but exec" {
    in_background "$w32/audited" exec_for_ever "$w32/audited"
    eventually grep -q exec_for_ever /proc/$!/cmdline
    for _ in {1..300}; do
        "$memtraced" va --json --pid $! >report.json
        expect '[p.bits, p.va.regions.code > 0, p.va.regions.thread_stacks > 0]' '[32, true, true]'
    done
}
