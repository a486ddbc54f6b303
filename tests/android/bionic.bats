#!/usr/bin/env bats
# The main job on a device's own linker and libc, at each word size that it has.
# shellcheck disable=SC2016 # the guest expands its own scripts
# shellcheck source=tests/guest/lib.bash
source "$BATS_TEST_DIRNAME/../guest/lib.bash"

sampler_directory=/data/local/tmp/sampler
totals='[.live_bytes, .live_count, .allocs, .frees]'
# From Android 11, one process in 128 starts GWP-ASan at random, which makes an allocation of its own.
totals_without_gwp_asan="[(p.native | $totals),
    (p.stacks[] | select(.kind == \"native\" and any(.frames[]; test(\"InitGwpAsan\"))) | $totals | map(-.))] |
    transpose | map(add)"

# require_word_size BITS
require_word_size() {
    guest "[ -d /$1 ]" || skip "the device has no $1-bit libc"
}

# require_probes BITS
require_probes() {
    require_word_size "$1"
    [[ $GUEST/$1 != arm64-*/32 ]] || skip "32-bit ARM takes no uprobes"
}

# assert_exact_totals BITS [OPTION...]: the scenario's calls are all that the process's totals gain.
assert_exact_totals() {
    guest "record idle ${*:2} -- /$1/counting leak 0
        record family ${*:2} -- /$1/counting every_function"
    open_trace idle
    report --all
    local baseline
    baseline=$(query "$totals_without_gwp_asan")
    open_trace family
    report --all
    expect "$every_function" '[1047552, 10, 15, 5]'
    expect "[($totals_without_gwp_asan), $baseline] | transpose | map(.[0] - .[1])" '[1047552, 10, 15, 5]'
    expect '[.complete, p.bits, p.errors, p.notes, ([native.truncated] | any)]' "[true, $1, [], [], false]"
    run ! grep warning family.log
}

# assert_whole_stacks BITS [OPTION...]
assert_whole_stacks() {
    guest "record deep ${*:2} -- /$1/stacks deep 200
        for scenario in in_thread through_libc in_signal; do record \$scenario ${*:2} -- /$1/stacks \$scenario; done"
    stacks_are_whole
    guest "record shallow ${*:2} -- /$1/lifecycle many_threads 5"
    open_trace shallow
    expect 'of(45) | [.truncated, (.frames | length)]' '[false, 1]'
}

check_probed_totals() {
    require_probes "$1"
    assert_exact_totals "$1"
    expect 'p.native.allocators[0].name | startswith("bionic")' true
}

check_probed_stacks() {
    require_probes "$1"
    assert_whole_stacks "$1"
}

check_sampled_totals() {
    require_word_size "$1"
    assert_exact_totals "$1" --sample 1
    expect 'p.native | [.sample_interval_bytes, .error_bytes]' '[1, 0]'
}

check_sampled_stacks() {
    require_word_size "$1"
    assert_whole_stacks "$1" --sample 1
}

check_estimate() {
    require_word_size "$1"
    guest "PATH=/$1:\$PATH record estimate --sample 4096 -- counting leak 100000"
    open_trace estimate
    expect '[p.bits, p.native.sample_interval_bytes, (via("leak") | total(.live_bytes) / 1e7 - 1 | fabs < 0.1)]' \
        "[$1, 4096, true]"
}

# A crash is followed by the processes that would write its tombstone.
check_heap_errors() {
    require_probes "$1"
    guest "record start -- /$1/counting leak 0"
    open_trace start
    [[ $(query 'p.native.allocators[0].name') != *jemalloc* ]] || skip "only Scudo aborts on a bad free"
    guest "for scenario in double_free stack_address overwritten_header; do
            record \$scenario -- /$1/errors \$scenario || report \$scenario
        done"
    open_trace double_free
    expect '[.processes[].errors[] | [.kind, .block_bytes, .frames[0], .first_freed.frames[0], .allocated.frames[0]]]' \
        '[["double_free", 48, "second_owner", "first_owner", "make_block"]]'
    open_trace stack_address
    expect '[.processes[].errors[].kind]' '["invalid_free"]'
    open_trace overwritten_header
    expect '[.processes[].errors[].kind]' '["heap_corruption"]'
}

check_attach() {
    require_probes "$1"
    guest "start /$1/counting old_blocks
        attach running --pid \$target
        finish"
    open_trace running
    # The libc of Android 6 allocates as it exits.
    expect '[.complete, p.errors, p.native.frees, (via("old_blocks") | total(.live_bytes), total(.allocs))]' \
        '[true, [], 0, 24000, 20]'
}

# 500 blocks of 1,000 bytes are sampled before the attach, and freed after it.
check_sampled_attach() {
    require_word_size "$1"
    guest "memtraced sampler
        start env LD_PRELOAD=$sampler_directory/$1/libmemtraced.so MEMTRACED_SAMPLE=1 /$1/counting old_blocks
        attach running --sample 1 --pid \$target
        finish"
    open_trace running
    expect 'p.native | [.peak_bytes >= 500000, .live_bytes < 100000, .frees >= 500]' '[true, true, true]'
    expect 'via("old_blocks") | total(.live_bytes)' 24000
}

check_own_operators() {
    require_word_size "$1"
    guest "record plugin --sample 1 -- /$1/stacks plugins /$1/libraries/own_operators.so"
    open_trace plugin
    expect '[p.exit_status, of(4444).frames]' '[0, ["entry", "plugins", "main"]]'
}

check_other_word_size() {
    require_word_size 32
    require_word_size 64
    local other=$((96 - $1))
    guest "record chain --sample 1 -- /$1/lifecycle execs /$other/counting leak 2
        LD_PRELOAD=$sampler_directory/$1/libmemtraced.so MEMTRACED_SAMPLE=1,alone /$1/lifecycle execs /$other/counting leak 2
        for function in execve execv execvpe execvp execl execle execlp fexecve; do
            LD_PRELOAD=$sampler_directory/$1/libmemtraced.so /$1/lifecycle exec_by \$function /$other/counting
        done
        record static --sample 1 -- /$1/lifecycle execs /bin/env /$other/counting leak 2
        record static --sample 1 -- /bin/env /32/counting leak 2"
    open_trace chain
    expect '[.processes[].bits, p.exit_status, (via("leak") | total(.live_bytes))]' "[$1, $other, 0, 200]"
}

# The limit leaves the process 2 GiB more than it starts with.
check_thread_leak() {
    require_word_size "$1"
    guest "start /$1/spaces wait thread_leak 0
        limit=\$(awk '/^VmSize/ { print \$2 + 2097152 }' /proc/\$target/status)
        go
        for mode in --no-malloc ''; do
            record threads\$mode \$mode -- sh -c \"ulimit -v \$limit; exec /$1/spaces thread_leak\"
        done"
    for mode in --no-malloc ''; do
        open_trace "threads$mode"
        # bionic may abort at the limit, and then forks to write a tombstone.
        query '.processes |= [first(.[] | select(.name == "spaces"))]' >first.json
        mv first.json report.json
        expect p.va.cause '"thread_leak"'
        # Nothing else that has a stack is a tenth as large: not a thread's other stacks, nor Scudo's reserve.
        expect '[p.stacks[] | select(.kind == "mmap" and .live_bytes > 2e8 and (.frames[0] | startswith("[") | not)) |
            .frames[:2]]' '[["pthread_create", "start_worker"]]'
    done
}

check_gwp_asan() {
    require_probes "$1"
    guest "export MEMTRACED_WITHOUT=return-probes
        record gwp -- /$1/counting with_gwp_asan"
    open_trace gwp
    report --all
    expect "[.complete, ($every_function)]" '[true, [1047552, 10, 15, 5]]'
}

@test "64-bit: record has exact totals" { check_probed_totals 64; }
@test "32-bit: record has exact totals" { check_probed_totals 32; }
@test "64-bit: record has whole stacks" { check_probed_stacks 64; }
@test "32-bit: record has whole stacks" { check_probed_stacks 32; }
@test "64-bit: --sample 1 has exact totals" { check_sampled_totals 64; }
@test "32-bit: --sample 1 has exact totals" { check_sampled_totals 32; }
@test "64-bit: --sample 1 has whole stacks" { check_sampled_stacks 64; }
@test "32-bit: --sample 1 has whole stacks" { check_sampled_stacks 32; }
@test "64-bit: a command that PATH finds is sampled at the given interval" { check_estimate 64; }
@test "32-bit: a command that PATH finds is sampled at the given interval" { check_estimate 32; }
@test "64-bit: heap errors are named" { check_heap_errors 64; }
@test "32-bit: heap errors are named" { check_heap_errors 32; }
@test "64-bit: a running process is attached to" { check_attach 64; }
@test "32-bit: a running process is attached to" { check_attach 32; }
@test "64-bit: samples from before an attach are freed" { check_sampled_attach 64; }
@test "32-bit: samples from before an attach are freed" { check_sampled_attach 32; }
@test "64-bit: a library keeps its own operator new under the sampler" { check_own_operators 64; }
@test "32-bit: a library keeps its own operator new under the sampler" { check_own_operators 32; }
@test "64-bit: a sampled program starts one of the other word size" { check_other_word_size 64; }
@test "32-bit: a sampled program starts one of the other word size" { check_other_word_size 32; }
@test "64-bit: a thread leak is blamed on the thread's creator" { check_thread_leak 64; }
@test "32-bit: a thread leak is blamed on the thread's creator" { check_thread_leak 32; }
@test "64-bit: calls through GWP-ASan are exact without return probes" { check_gwp_asan 64; }
