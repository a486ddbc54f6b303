#!/usr/bin/env bats
# However a library is laid out in its file and in memory, its frames have names and callers.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

far=-Wl,--section-start=.far_text=0x400000

# link_library OUTPUT [FLAG...]
link_library() {
    clang-22 -std=gnu23 -O2 -g -fPIC -shared -nostdlib -fuse-ld=lld-22 -Wl,--build-id,--entry=entry "${@:2}" \
        -o "$1" "$BATS_TEST_DIRNAME/../symbols/two_segments.c"
}

@test "every layout that lld and ld give two executable segments has whole stacks" {
    echo 'SECTIONS { .far_text 0x20000 : { *(.far_text) } } INSERT AFTER .bss;' >script
    for flags in "$far,-z,noseparate-code" "$far,-z,separate-code" "$far,-z,separate-loadable-segments" \
        "$far,--no-rosegment" "$far,-z,max-page-size=16384" "$far,-z,max-page-size=65536,--image-base=0x10000" \
        "$far,--no-eh-frame-hdr" "$far -fuse-ld=bfd" -Wl,-T,script -Wl,--omagic,-z,norelro; do
        echo "$flags"
        # shellcheck disable=SC2086 # several flags
        link_library plugin.so $flags
        record -- "$w64/stacks" plugins ./plugin.so >/dev/null
        expect 'of(2222) | [.truncated, .frames]' '[false, ["allocate_near", "call_from_far", "entry", "plugins", "main"]]'
    done
}

@test "a library without section headers is unwound" {
    link_library plugin.so "$far" -fomit-frame-pointer
    llvm-objcopy-22 --strip-sections plugin.so
    record -- "$w64/stacks" plugins ./plugin.so >/dev/null
    expect 'of(2222) | [.truncated, .frames[3:]]' '[false, ["plugins", "main"]]'
}

@test "an allocator in the second of two segments that share a page is probed" {
    link_library allocator.so "$far" -DWITH_ALLOCATOR
    [[ $(readelf -lW allocator.so | awk '/LOAD.*R E/ { print substr($2, 1, 5) }' | uniq -c) == *" 2 "* ]]
    record_with "$PWD/allocator.so" "$w64/counting" leak 1
    expect '[.complete, of(777).frames[0]]' '[true, "use_allocator"]'
}

is_in_report() {
    report 2>/dev/null && [[ $(query '[of(2222)] | length') == 1 ]]
}

# call_and_finish READY_COUNT: the process stays until its allocation has been written.
call_and_finish() {
    go
    eventually is_ready "$1"
    eventually is_in_report
    finish
}

# assert_copied_frames LIBRARY_NAME
assert_copied_frames() {
    expect "of(2222) | [.truncated, .frames, (.addresses[0] | startswith(\"$1+\")), (.sources[0] | test(\"two_segments.c\"))]" \
        '[false, ["allocate_near", "call_from_far", "entry", "load_and_call", "main"], true, true]'
}

@test "a library that is copied into anonymous memory during a recording has names" {
    for bits in 64 32; do
        : >out
        link_library plugin.so -m$bits
        start "$build/workloads/$bits/copied_library" wait load_and_call plugin.so 0 "$PWD/plugin.so"
        attach --pid "$target"
        go
        eventually is_ready 2
        call_and_finish 3
        assert_copied_frames plugin.so
        expect '[.complete, p.notes]' '[true, []]'
    done
}

@test "a library that was copied from an APK before the attach has names, and its allocator is noted" {
    mkdir -p lib/x86_64
    link_library lib/x86_64/libplugin.so -DWITH_ALLOCATOR
    zip -q -0 -X -D app.apk lib/x86_64/libplugin.so
    # The data follows a local header of 30 bytes and the name.
    start "$w64/copied_library" load_and_call app.apk $((30 + 23)) "$PWD/app.apk!/lib/x86_64/libplugin.so"
    attach --pid "$target"
    call_and_finish 2
    assert_copied_frames libplugin.so
    expect '[.complete, (p.notes | map(test("allocator in .*libplugin.so is not counted")))]' '[false, [true]]'
}

@test "a command that exits at once still has its copied library named, and its allocator noted" {
    link_library plugin.so -DWITH_ALLOCATOR
    record -- "$w64/copied_library" load_and_call plugin.so 0 "$PWD/plugin.so" <<<xxx
    assert_copied_frames plugin.so
    expect '[.complete, (p.notes | length)]' '[false, 1]'
}

@test "a copied library is not named from a file that has been replaced" {
    link_library plugin.so
    link_library other.so -O0
    start "$w64/copied_library" load_and_call plugin.so 0 "$PWD/other.so"
    attach --pid "$target"
    call_and_finish 2
    expect 'of(2222).frames[0] | test("0x")' true
}
