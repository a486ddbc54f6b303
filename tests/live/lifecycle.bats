#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

ledgers='[.processes[] | [.name, .native.live_bytes, .native.frees]]'

@test "a forked child has its own ledger" {
    for without in "" links; do
        MEMTRACED_WITHOUT=$without record -- "$w64/lifecycle" forks 2
        expect "$ledgers" '[["lifecycle", 1001, 0], ["lifecycle", 77, 0], ["lifecycle", 77, 0]]'
        expect '[.complete, p.errors, p.parent_pid == .processes[0].pid]' '[true, [], true]'
    done
}

@test "a child forked by another thread is followed" {
    record -- "$w32/lifecycle" fork_in_thread
    expect '[(.processes | length), of(77).frames[0]]' '[2, "forks"]'
}

@test "processes that live for a millisecond are all counted, and have names" {
    record -- "$w64/lifecycle" forks 100
    expect '[.processes[1:][] | .stacks[] | select(.kind == "native") | .frames] | [length, unique]' \
        '[100, [["forks", "main"]]]'
}

@test "a child of vfork works in its parent's ledger until it calls exec" {
    for without in "" links; do
        MEMTRACED_WITHOUT=$without record -- "$w64/lifecycle" vforks "$w64/counting" leak 2
        expect "$ledgers" '[["lifecycle", 55, 1], ["counting", 200, 0]]'
    done
}

@test "exec starts a new ledger, also of another word size, and tracing goes on" {
    record -- "$w64/lifecycle" execs "$w32/lifecycle" execs "$w64/counting" leak 2
    expect '[.processes[] | [.bits, .native.live_bytes, .state]]' \
        '[[64, 4321, "replaced"], [32, 4321, "replaced"], [64, 200, "exited"]]'
    expect '[.complete, ([.processes[].pid] | unique | length)]' '[true, 1]'
}

@test "exec by a thread other than the first is followed" {
    for without in "" links; do
        MEMTRACED_WITHOUT=$without record -- "$w64/lifecycle" exec_in_thread "$w64/counting" leak 2
        expect '[p.name, p.native.allocs]' '["counting", 2]'
    done
}

@test "an attached process is followed through exec" {
    start "$w64/lifecycle" wait execs "$w32/counting" wait leak 2
    attach --pid "$target"
    go
    eventually is_ready 2
    probed() { report && expect '[p.bits, p.native.allocs]' '[32, 0]'; }
    eventually probed
    finish
    expect "$ledgers" '[["lifecycle", 4321, 0], ["counting", 200, 0]]'
}

@test "a process ends with its last thread, not its first" {
    record -- "$w64/lifecycle" first_thread_exits
    expect '[.complete, of(3000).live_count]' '[true, 300]'
}

@test "a process whose first thread has exited can be attached to" {
    start "$w64/lifecycle" first_thread_exits wait
    attach --pid "$target"
    finish
    expect '[.complete, p.name, of(3000).frames[0]]' '[true, "lifecycle", "outlive_first_thread"]'
}

@test "without uprobe links, the first thread's exit is survived and admitted" {
    MEMTRACED_WITHOUT=links record -- "$w64/lifecycle" first_thread_exits
    expect '[.complete, (p.notes | length), p.native.allocs > 10]' '[false, 1, true]'
}

@test "500 threads are exact, and what glibc frees twice as they end is no error" {
    record -- "$w64/lifecycle" many_threads 500
    expect '[.complete, p.errors, of(4500).live_count]' '[true, [], 500]'
}

@test "a shell pipeline is followed, and keeps its streams and status" {
    run -7 --separate-stderr "$memtraced" record -q -o trace -- \
        sh -c 'sort | "$0" leak 4; cat /dev/null; echo out; echo err >&2; exit 7' "$w32/counting" <<<""
    # shellcheck disable=SC2154 # set by run
    [[ $output == out && $stderr == err ]]
    report
    expect '[.processes[] | select(.name == "counting") | .native.live_bytes]' '[400]'
}

@test "--name takes every match, by glob, and one that starts later" {
    cp "$w64/counting" "app$$.one"
    cp "$w64/counting" "app$$.two"
    start "./app$$.one" wait leak 1
    attach --name "app$$.*"
    start "./app$$.two" wait leak 2
    probed() { report && expect '[.processes[].native.allocs]' '[0, 0]'; }
    eventually probed
    go
    finish
    expect '[.processes[].native.live_bytes]' '[100, 200]'
}

@test "pids are those of memtraced's own pid namespace" {
    unshare --pid --fork --mount-proc "$memtraced" record -o trace -- "$w64/counting" leak 2
    report
    expect '[.complete, p.pid < 100, p.native.live_bytes]' '[true, true, 200]'
}

@test "a target in a pid namespace of its own is traced" {
    record -- unshare --pid --fork "$w64/counting" leak 2
    expect '[.complete, p.pid > 1, p.native.live_bytes]' '[true, true, 200]'
}

@test "of many processes, the report gives a page to those that matter and a line to the rest" {
    # shellcheck disable=SC2016
    record -- sh -c 'for i in 1 2 3 4 5 6 7 8; do /bin/true; done; "$0" leak 50000' "$w64/counting"
    "$memtraced" report trace >brief
    [[ $(grep -c '^  Native heap' brief) == 1 ]]
    [[ $(grep -c '^true (pid .* exited with status 0: 0 B live' brief) == 8 ]]
    [[ $("$memtraced" report --all trace | grep -c '^  Native heap') == "$(query '.processes | length')" ]]
}

@test "a process that sets its title keeps its program's name, and a path with spaces is still a path" {
    mkdir 'my apps'
    cp "$w64/counting" 'my apps/server'
    # assert_name ARGV0 EXPECTED
    assert_name() {
        start bash -c 'exec -a "$0" "my apps/server" wait leak 0' "$1"
        "$memtraced" va --json --pid "$target" >report.json
        expect p.name "\"$2\""
    }
    assert_name './server unixsocket:/run/r.sock' 'server unixsocket:/run/r.sock'
    assert_name 'sshd: root@pts/0' 'sshd: root@pts/0'
    assert_name '/opt/my apps/server' server
}

@test "more matches of --name than can be traced make the trace incomplete" {
    own
    start "64/$mine" rest
    attach --no-malloc --name "$mine"
    for _ in {1..64}; do in_background "64/$mine" rest; done
    eventually grep -q 'at most 64 processes' log
    kill "$recorder"
    wait "$recorder"
    report --all
    expect '[.complete, (.processes | length)]' '[false, 64]'
}
