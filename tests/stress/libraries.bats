#!/usr/bin/env bats
# A library changes on disk. `red` allocates 2,222 bytes and `tan` 3,333, at the same address.
# shellcheck source=tests/stress/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

names='[of(2222).frames[1], of(3333).frames[1]]'

start_with_red() {
    cp "$w64/libraries/red.so" plugin.so
    start "$w64/audited" plugin ./plugin.so
    order o
}

# As a package manager does it.
replace() {
    cp "$1" new
    mv new "$2"
}

use_old_then_new() {
    order u
    order c
    order o
    order u
    finish
    expect "$names" '["red_private", "tan_private"]'
}

@test "a library that was replaced before the attach keeps its own names" {
    start_with_red
    replace "$w64/libraries/tan.so" plugin.so
    attach --pid "$target"
    use_old_then_new
}

@test "so does one that is replaced during the recording" {
    start_with_red
    attach --pid "$target"
    replace "$w64/libraries/tan.so" plugin.so
    use_old_then_new
}

@test "a library that is overwritten between two loads has the names of each" {
    start_with_red
    attach --pid "$target"
    order u
    order c
    sleep 0.5
    cp "$w64/libraries/tan.so" plugin.so
    order o
    order u
    finish
    expect "$names" '["red_private", "tan_private"]'
}

@test "a library that is overwritten before its frames are named lends them no wrong name" {
    cp "$w32/libraries/red.so" plugin.so
    start "$w32/audited" plugin ./plugin.so
    order o
    watch --pid "$target"
    order u
    order c
    cp "$w32/libraries/tan.so" plugin.so
    soon_sees 'mapped("replace_area") | length' 1
    expect 'mapped("replace_area")[0].frames[2] | split("+")[0]' '"plugin.so"'
}

@test "a library that is cut to nothing ends neither a recorder nor a daemon" {
    start_with_red
    attach --pid "$target"
    watch --pid "$target"
    kill -STOP "$recorder"
    order u
    order c
    : >plugin.so
    kill -CONT "$recorder"
    sees p.pid "$target"
    finish
    expect 'of(2222).live_count' 1
}

@test "an allocator that is replaced, before the attach and after it, is counted exactly" {
    cp "$jemalloc" allocator.so
    start env LD_PRELOAD=./allocator.so "$w64/audited" toil 4 2000
    replace "$scudo64" allocator.so
    attach --pid "$target"
    order g
    replace "$w64/libraries/tan.so" allocator.so
    sleep 0.5
    halt
    stop_recorder
    is_exact
}
