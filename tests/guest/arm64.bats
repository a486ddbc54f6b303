#!/usr/bin/env bats
# What only arm64 has.
# shellcheck disable=SC2016 # the guest expands its own scripts
# shellcheck source=tests/guest/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

@test "$GUEST: tagged pointers are counted, with the pages and signed returns of this machine" {
    guest 'record tagged -- env LD_PRELOAD=/64/libraries/tagging.so /64/counting every_function
        grep -m 1 KernelPageSize /proc/self/smaps >pages; cp /proc/cpuinfo .'
    open_trace tagged
    report --all
    expect "$every_function" '[1047552, 10, 15, 5]'
    expect '[.complete, p.errors, (p.native.allocators[0].library | endswith("tagging.so"))]' '[true, [], true]'
    grep -q " $((page / 1024)) kB" pages
    # Every test's stacks there have been unwound through pointer authentication.
    [[ $GUEST == *-5.10 ]] || grep -qw paca cpuinfo
}

@test "$GUEST: tagged blocks that were sampled before an attach are freed after it (a stand-in)" {
    guest 'memtraced sampler /work/kept
        start env LD_PRELOAD=/work/kept/64/libmemtraced.so:/64/libraries/tagging.so MEMTRACED_SAMPLE=1 \
            /64/counting old_blocks
        attach tagged --sample 1 --pid $target
        finish
        rm -r kept'
    open_trace tagged
    expect 'p.native | [.peak_bytes >= 500000, .live_bytes]' '[true, 24000]'
}
