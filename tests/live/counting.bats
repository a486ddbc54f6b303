#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

totals='p.native | [.live_bytes, .live_count, .allocs, .frees, .failed]'

# Scudo brings libstdc++ with it, which allocates at start-up, so only the scenario is counted.
every_function_is_exact() {
    record_with "$1" "$2/counting" every_function
    report --all
    expect 'via("every_function") | [total(.live_bytes), total(.live_count), total(.allocs),
        total(.frees), total(.failed)]' '[1047552, 10, 15, 5, 0]'
    expect '[.complete, p.bits, p.errors, p.native.allocators[0].name]' "[true, $3, [], \"$4\"]"
}

@test "the whole malloc family: glibc, 64-bit" {
    every_function_is_exact "" "$w64" 64 glibc
    expect "$totals" '[1047552, 10, 15, 5, 0]'
}

@test "the whole malloc family: glibc, 32-bit" { every_function_is_exact "" "$w32" 32 glibc; }
@test "the whole malloc family: static glibc" {
    every_function_is_exact "" "$build/workloads/static" 64 glibc
}

@test "the whole malloc family: Scudo, 64- and 32-bit" {
    every_function_is_exact "$scudo64" "$w64" 64 Scudo
    every_function_is_exact "$scudo32" "$w32" 32 Scudo
}

@test "the whole malloc family: jemalloc" {
    every_function_is_exact "$jemalloc" "$w64" 64 jemalloc
}

@test "the whole malloc family: a kernel without uprobe links" {
    MEMTRACED_WITHOUT=links every_function_is_exact "" "$w64" 64 glibc
}

@test "the whole malloc family: a kernel whose return probes are unsafe" {
    export MEMTRACED_WITHOUT=return-probes
    every_function_is_exact "" "$w64" 64 glibc
    every_function_is_exact "" "$w32" 32 glibc
}

@test "a failed allocation adds no bytes, leaves the old block live, and says why" {
    for programs in "$w64" "$w32"; do
        record -- "$programs/counting" failures
        expect "$totals" '[1000, 1, 1, 0, 6]'
        expect '[p.failures[].reason]' \
            '["too_big", "overflow", "overflow", "too_big", "bad_alignment", "out_of_memory"]'
        expect '[p.failures[-1] | .largest_bytes, .frames]' '[1073741824, ["failures", "main"]]'
        expect '[.complete, p.errors]' '[true, []]'
    done
    "$memtraced" report trace | grep -q '1 call: out of memory, asking for 1.0 GiB'
}

@test "200,000 allocations on two threads are 200,000" {
    record -- "$w64/counting" two_threads
    expect 'via("allocate_100000") | [total(.live_count), total(.live_bytes)]' '[200000, 3200000]'
    expect '[via("allocate_100000")[].threads[] | [.name, .live_count]] | sort' \
        '[["first", 100000], ["second", 100000]]'
    expect .complete true
}

@test "an address reused by another thread in the middle of a realloc ends exact" {
    record -- "$w64/counting" trade 50000
    report --all
    expect 'via("trade_blocks") | [total(.live_bytes), total(.allocs), total(.frees)]' \
        '[0, 200000, 200000]'
    expect '[.complete, p.errors]' '[true, []]'
}

@test "the peak is exact, per process and per stack, and so is who held it" {
    record -- "$w64/counting" peak
    expect 'p.native | [.live_bytes, .peak_bytes]' '[75, 100005]'
    report --all
    expect 'via("build_up")[0] | [.live_bytes, .peak_bytes]' '[0, 100000]'
    report --at peak
    expect '[native | [.live_bytes, .live_count]]' '[[100000, 100], [5, 1]]'
    expect 'p.native.allocs' null
}

@test "blocks made before attaching are neither leaks nor errors" {
    start "$w32/counting" old_blocks
    attach --pid "$target"
    finish
    expect "$totals" '[24000, 20, 20, 0, 0]'
    expect '[.complete, p.errors, p.from_start, p.pid]' "[true, [], false, $target]"
}

@test "an allocator that calls another counts once" {
    record_with "$w64/libraries/wrapper.so" "$w64/counting" peak
    expect "$totals" '[75, 2, 102, 100, 0]'
    expect .complete true
}

@test "bionic's layout (a stand-in) is probed by its public names alone" {
    LD_PRELOAD=$w64/libraries/bionic.so start "$w64/counting" wait peak
    attach --pid "$target"
    finish
    grep -qF 'bionic (Scudo) in bionic.so (malloc and 2 more)' log
    expect "$totals" '[75, 2, 102, 100, 0]'
}

@test "without return probes, a call that leaves through bionic's dispatch table counts (a stand-in)" {
    for programs in "$w64" "$w32"; do
        MEMTRACED_WITHOUT=return-probes record_with "$programs/libraries/bionic.so" "$programs/counting" callocs
        expect "[.complete, ($totals)]" '[true, [600, 3, 3, 0, 0]]'
    done
}

@test "a loader that calls the kernel through the vDSO is held until the allocator is probed (a stand-in)" {
    record -- "$w32"/libraries/{linker,freestanding}.so
    expect "[.complete, p.notes, ($totals)]" '[true, [], [5555, 1, 1, 0, 0]]'
}

@test "an allocator with prefixed symbols is found, and the user is told" {
    start "$w64/prefixed" wait both
    attach --pid "$target"
    finish
    grep -qF 'in prefixed (je_malloc and 1 more)' log
    expect "$totals" '[403, 2, 3, 1, 0]'
}

@test "a program with no malloc symbol is not measured, and says so" {
    strip -o stripped "$build/workloads/static/counting"
    record -- ./stripped peak 2>log
    grep -q 'no malloc was found' log
    expect p.native null
}

operators_count_once() {
    record_with "$1" "$2/operators" forms
    report --all
    expect 'via("forms(char**)") | [total(.live_bytes), total(.allocs), total(.frees)]' \
        '[4582, 7, 3]'
    expect 'of(1000).frames' \
        '["gallery::Image* gallery::load<gallery::Image>(int)", "forms(char**)", "main"]'
    expect '[.complete, p.errors]' '[true, []]'
}

@test "operator new counts once and is trimmed: libstdc++" {
    operators_count_once "" "$w64"
    operators_count_once "" "$w32"
}

@test "operator new counts once and is trimmed: Scudo's own" {
    operators_count_once "$scudo64" "$w64"
    operators_count_once "$scudo32" "$w32"
}

@test "operator new counts once and is trimmed: jemalloc's own" {
    operators_count_once "$jemalloc" "$w64"
}

@test "an operator new that throws is caught, is one failure, and hides nothing after it" {
    for allocator in "" "$jemalloc"; do
        record_with "$allocator" "$w64/operators" throws >out
        [[ $(grep -c caught out) == 3 ]]
        expect '[.complete, p.native.failed]' '[true, 3]'
        expect 'via("allocate_further_down()") | total(.live_bytes)' 3702
    done
}
