#!/usr/bin/env bats
# The traced process must come to no harm, whatever happens to the recorder.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

runs_on_unharmed() {
    go
    eventually grep -q unharmed out
}

@test "an attached process can fork and make threads, and is not under ptrace" {
    start "$w64/lifecycle" busy
    attach --pid "$target"
    grep -q '^TracerPid:\s*0$' "/proc/$target/status"
    sleep 0.5
    kill -INT "$recorder"
    wait "$recorder"
    runs_on_unharmed
    report
    expect '[.complete, p.state, p.native.allocs > 10, p.errors]' '[true, "running", true, []]'
}

@test "a command outlives a recorder that is killed at any moment" {
    for delay in 0 0.03 0.1 0.3; do
        : >out
        start "$memtraced" record -o trace -- "$w32/lifecycle" busy
        sleep "$delay"
        kill -KILL "$target"
        runs_on_unharmed
    done
}

@test "SIGTERM closes the trace and leaves the command running" {
    start "$memtraced" record -o trace -- "$w64/lifecycle" busy
    kill -TERM "$target"
    wait "$target"
    runs_on_unharmed
    report
    expect .complete true
}

@test "after --duration the command runs on untraced, and its status is kept" {
    run -5 "$memtraced" record -o trace --duration 0.3 -- \
        sh -c 'sleep 1.5; grep TracerPid /proc/$$/status; exit 5'
    [[ $output == *$'TracerPid:\t0'* ]]
    report
    expect '[.complete, .seconds < 1.4]' '[true, true]'
}

@test "job control stops and continues a command" {
    in_background "$memtraced" record -o trace -- "$w64/lifecycle" stops_itself
    recorder=$!
    eventually test -s out
    sleep 0.3
    run -1 grep -q continued out
    kill -CONT "$(<out)"
    wait "$recorder"
    grep -q continued out
}

@test "a command inherits no blocked signal, raised limit, priority or descriptor" {
    ulimit -Sn 512
    # glibc keeps two real-time signals for itself, so the highest bits are left out.
    describe='sed -En "s/^(Sig(Blk|Ign):).{9}/\1/p" /proc/self/status; ulimit -n; nice; ls /proc/self/fd'
    sh -c "$describe" >alone
    "$memtraced" record -o trace -- sh -c "$describe" >traced
    diff alone traced
}

@test "a process under seccomp survives its return probes" {
    record -- "$w64/lifecycle" under_seccomp
    expect '[p.exit_status, p.native.live_bytes]' '[0, 21]'
}

@test "a library that has been hooked is left alone, and the report says so" {
    start "$w64/lifecycle" hooked
    attach --pid "$target"
    finish
    wait "$target"
    expect '[.complete, p.native, (p.notes[0] | test("valloc in .* has been hooked"))]' \
        '[false, null, true]'
}

@test "two recorders on one process both count exactly" {
    start "$w64/counting" wait leak 1000
    attach --pid "$target"
    first=$recorder
    mv trace first
    attach --pid "$target"
    finish
    expect '[.complete, of(100000).frames]' '[true, ["leak", "main"]]'
    wait "$first"
    mv first trace
    report
    expect '[.complete, of(100000).frames]' '[true, ["leak", "main"]]'
}

@test "the recorder is clean under ASan and UBSan" {
    memtraced=$build/sanitized/memtraced
    record_with "$scudo64" "$w64/lifecycle" vforks "$w64/operators" forms
    expect .complete true
    record -- "$w32/lifecycle" fork_in_thread
    "$memtraced" report --symbols "$w32" trace >/dev/null
    start "$w64/stacks" wait plugins "$w64/libraries/red.so"
    attach --pid "$target"
    finish
}
