#!/usr/bin/env bats
# Synchronous MTE, under which a read of ours fails unless it has the memory's tag.
# shellcheck source=tests/guest/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

with_mte='env LD_PRELOAD=/64/libraries/mte_allocator.so'

@test "$GUEST: this machine checks tags" {
    guest "$with_mte /64/tagged store_result_on_heap
        $with_mte /64/tagged read_without_tag || echo \$? >status"
    [[ $(<status) == 139 ]]
}

@test "$GUEST: bitmaps are read through their tags" {
    guest "record gallery --no-malloc -- $with_mte /64/bitmaps gallery"
    open_trace gallery
    expect 'p.bitmaps | [.count, .unknown_count, .native_bytes, .shared_bytes]' '[15, 0, 3400000, 40000]'
}

@test "$GUEST: a dex file's header and location are read through their tags" {
    guest "record dex --no-malloc -- $with_mte /64/inlined_art dex_files"
    open_trace dex
    expect '[.complete, (p.dex.files[] | .location, .bytes)]' '[true, "/data/app/com.example/base.apk", 12345]'
}

@test "$GUEST: a result that posix_memalign stores on the heap is read" {
    guest "record result -- $with_mte /64/tagged store_result_on_heap"
    open_trace result
    expect '[.complete, of(4321).live_count]' '[true, 1]'
}

@test "$GUEST: the chunk headers of a small and of a large block are read" {
    guest "for size in 48 1000000; do
            if memtraced record -o \$size.mtrace -- $with_mte /64/tagged double_free \$size 2>\$size.log; then exit 1; fi
            report \$size
        done"
    for size in 48 1000000; do
        open_trace $size
        expect '[p.errors[] | [.kind, (.message | test("chunk state is available"))]]' '[["double_free", true]]'
    done
}
