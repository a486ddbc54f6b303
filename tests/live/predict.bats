#!/usr/bin/env bats
# Real 32-bit processes run out of address space, or only seem about to.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# forecast_is_close SECONDS: at half way to the end, which came after SECONDS.
forecast_is_close() {
    report --at "$(jq -n "$1 / 2")"
    echo "# $BATS_TEST_DESCRIPTION: $(query "p.va.seconds_left") s forecast," \
        "$(query "($1 - .seconds) * 1000 | round / 1000") s left" >&3
    expect "p.va.seconds_left / ($1 - .seconds) | if . > 0.75 and . < 1.25 then true else . end" true
}

# foreseen SCENARIO CAUSE [OPTION...]
foreseen() {
    record "${@:3}" -- "$w32/spaces" "$1" 2>log
    failure=$(query 'p.va.refusals[0].seconds')
    expect "[p.alerts[0].seconds < $failure, p.va.risk, p.va.cause]" "[true, \"critical\", \"$2\"]"
    # It does not flap.
    expect '[p.alerts[].level] | . == ["warning", "critical"] or . == ["critical"]' true
    grep -q 'CRITICAL' log
    forecast_is_close "$failure"
}

@test "a steady leak is foreseen" {
    foreseen steady_leak mapping_leak --no-malloc
    expect 'first(p.stacks[]).frames' '["map", "steady_leak", "main"]'
}

@test "a heap leak is foreseen" {
    foreseen heap_leak heap_leak
    expect '[first(native).frames[0], mapped("heap_leak")]' '["heap_leak", []]'
}

@test "a thread leak is foreseen" {
    foreseen thread_leak thread_leak --no-malloc
    expect '[p.va.thread_names[0].name, first(p.stacks[]).frames[1]]' '["pool-#-work", "start_worker"]'
}

@test "pure fragmentation is foreseen" {
    foreseen fragment fragmentation --no-malloc
    report
    expect 'p.va | [.used_bytes < 20e6, .refusals[0].largest_free_bytes < 16777216]' '[true, true]'
    foreseen fragment fragmentation
}

@test "with no BPF and no root, a leak is still foreseen" {
    cp "$w32/spaces" .
    chmod 777 .
    # From its working folder, which other users may not be able to reach by name.
    as_nobody record --no-malloc -o trace -- ./spaces steady_leak 2>log
    grep -q 'only the address space is recorded' log
    report
    expect '[p.name, p.bits, p.va.risk, p.va.refusals, p.native, p.stacks]' \
        '["spaces", 32, "critical", null, null, []]'
    forecast_is_close "$(query .seconds)"
}

@test "on a lesser kernel, record steps down and says so" {
    MEMTRACED_WITHOUT=uprobes record -- "$w32/spaces" over_rlimit 2>log
    grep -q 'native heap are not recorded' log
    expect '[p.native, p.va.refusals[0].reason]' '[null, "rlimit"]'
    MEMTRACED_WITHOUT=bpf record -- "$w64/lifecycle" execs "$w32/spaces" reused_stacks 2>log
    grep -q 'this kernel has no BPF' log
    expect '[.processes[] | [.bits, .va.threads]]' '[[64, 1], [32, 11]]'
}

@test "time in which a process is stopped does not spoil the forecast" {
    start "$w32/spaces" wait steady_leak
    attach --no-malloc --pid "$target"
    go
    sleep 2
    kill -STOP "$target"
    sleep 3
    kill -CONT "$target"
    wait "$recorder"
    report
    failure=$(query 'p.va.refusals[0].seconds')
    report --at "$(jq -n "$failure - 3.2")"
    expect "p.va.seconds_left / ($failure - .seconds) | . > 0.75 and . < 1.25" true
}

raises_nothing() {
    record "${@:2}" -- "$w32/spaces" "$1" 2>log
    expect '[p.va.risk, p.alerts, p.va.seconds_left, p.va.cause]' '["ok", [], null, null]'
}

@test "a burst at start-up that levels off raises nothing" { raises_nothing burst --no-malloc; }
@test "a sawtooth raises nothing" { raises_nothing sawtooth --no-malloc; }

@test "a process that probes for huge sizes raises nothing" {
    raises_nothing probes_for_size
    expect 'p.va.refusals | length > 0' true
    raises_nothing probes_for_size --no-malloc
}

@test "thresholds can be set" {
    record --no-malloc --warn-used 1 -- "$w32/spaces" reused_stacks
    expect 'p.va | [.risk, .reason]' '["warning", "use"]'
    record --ordinary-size 100M -- "$w64/spaces" over_rlimit
    expect p.va.risk '"ok"'
}
