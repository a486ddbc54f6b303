#!/usr/bin/env bats
# Mappings are charged to the stacks that made them, at both depths of `record`.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

pages() { echo "mapped(\"$1\") | total(.live_bytes) / 4096"; }

adds_up() {
    expect '[p.stacks[] | select(.kind == "mmap") | .live_bytes] | add' "$(query p.va.used_bytes)"
    expect 'p.va | (.regions | add) - .used_bytes' 0
}

# pitfalls_hold PROGRAMS [OPTION...]: the kernel's own total is the outside truth.
pitfalls_hold() {
    start "$1/spaces" wait pitfalls
    attach --pid "$target" "${@:2}"
    go
    eventually is_ready 2
    kill -INT "$recorder"
    wait "$recorder"
    report
    expect p.va.used_bytes "$(awk '/^VmSize/ { printf "%.0f", $2 * 1024 }' "/proc/$target/status")"
    expect p.va.mappings "$(wc -l <"/proc/$target/maps")"
    adds_up
    expect "[$(for name in failed_and_high fixed_inside_reservation map_to_grow grow_by_mremap \
        punch_holes large_block; do echo "($(pages $name)),"; done) p.va.refusals]" '[3, 0, 1, 700, 69, 0, []]'
    expect 'mapped("[allocator]") | total(.live_bytes) > 40 * 1048576' true
    expect 'mapped("[before recording]")[0] | [.live_bytes > 0, (.next | test("memtraced "))]' '[true, true]'
    go
    wait "$target"
    : >out
}

@test "failures, high addresses, MAP_FIXED, partial munmap and mremap agree with /proc" {
    pitfalls_hold "$w32"
    pitfalls_hold "$w64"
    # A block and the mapping under it are kept apart.
    expect '[p.native.live_bytes, of(41943040).frames[0]]' '[41943040, "large_block"]'
}

@test "the same holds with no uprobe and no hook on system calls" {
    pitfalls_hold "$w32" --no-malloc
    pitfalls_hold "$w64" --no-malloc
    expect p.native null
}

@test "each allocator's growth is a row of its own, and counts as native heap" {
    for depth in "" --no-malloc; do
        for allocator in "" "$scudo64" "$jemalloc"; do
            record ${depth:+"$depth"} -- env "LD_PRELOAD=$allocator" "$w64/spaces" pitfalls <<<""
            adds_up
            expect '[mapped("large_block"), p.va.regions.native_heap > 40 * 1048576]' '[[], true]'
        done
    done
}

@test "a thread's stack is charged to the code that created the thread, even a reused one" {
    for programs in "$w32" "$w64"; do
        for depth in "" --no-malloc; do
            record ${depth:+"$depth"} -- "$programs/spaces" reused_stacks
            expect "[($(pages start_worker)), ($(pages borrow_a_stack))]" "[$((10 * 2049)), 0]"
            expect 'mapped("start_worker")[0].frames[:2]' '["pthread_create", "start_worker"]'
            expect 'p.va | [.threads, .regions.thread_stacks > 80 * 1048576]' '[11, true]'
        done
    done
}

@test "threads that race for the same addresses are charged exactly" {
    record -- "$w32/spaces" racing_threads 20000
    expect "$(pages swap_mappings)" 1600
    adds_up
}

@test "one large request fails with much space free, and the largest gap explains it" {
    for depth in "" --no-malloc; do
        record ${depth:+"$depth"} -- "$w32/spaces" one_large_request
        expect 'p.va.refusals[-1] | [.bytes / 1048576, .reason, .frames, .free_bytes > 4e9,
            (.largest_free_bytes / 1048576 | floor)]' '[512, "no_gap", ["map", "one_large_request", "main"], true, 199]'
        expect p.va.cause '"fragmentation"'
    done
    "$memtraced" report trace | grep -q '512.0 MiB, 1 time, .*no gap was large enough'
}

@test "a refusal by RLIMIT_AS or by the count of mappings says so" {
    record -- "$w64/spaces" over_rlimit
    expect 'p.va | [.limit_bytes, .risk, .refusals[0].reason, .refusals[0].frames[1]]' \
        '[104857600, "critical", "rlimit", "over_rlimit"]'
    limit=$(</proc/sys/vm/max_map_count)
    record -- "$w64/spaces" many_mappings $((limit + 10))
    expect 'p.va | [.risk, .cause, .refusals[0].reason, .largest_free_bytes]' \
        '["critical", "mapping_count", "mapping_count", 0]'
}

@test "a forked child's inheritance and an exec's image are rows of their own" {
    record -- "$w32/lifecycle" forks 1
    adds_up
    # The one page more is where the kernel runs the trampoline of return probes.
    expect 'p.va.used_bytes - (mapped("[inherited]") | total(.live_bytes))' 4096
    expect '[.processes[0].stacks[].frames[0]] | index("[exec]") != null' true
}

@test "a bionic thread's other stacks go to its creator, and Scudo's reserve to the allocator (a stand-in)" {
    for options in --no-malloc ''; do
        record ${options:+"$options"} -- prlimit --as=$((9 << 30)) \
            env "LD_PRELOAD=$w64/libraries/bionic.so" "$w64/spaces" thread_leak
        report --all
        expect '[p.stacks[] | select(.kind == "mmap" and .live_bytes > 1e8) | .frames[:2]]' \
            '[["[allocator]"], ["pthread_create", "start_worker"]]'
    done
    expect p.va.cause '"thread_leak"'
}

@test "blocks of over 4 GiB are heap growth, unlike Scudo's reserve (a stand-in)" {
    record -- prlimit --as=$((32 << 30)) env "LD_PRELOAD=$w64/libraries/bionic.so" "$w64/spaces" huge_block_leak
    report
    expect p.va.cause '"heap_leak"'
}
