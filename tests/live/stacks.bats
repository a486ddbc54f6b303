#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# frames_are SCENARIO FILTER JSON: at both word sizes.
frames_are() {
    for programs in "$w64" "$w32"; do
        record -- "$programs/stacks" "$1"
        expect "of(1111) | [.truncated, (.frames | $2)]" "[false, $3]"
    done
}

@test "200 frames without frame pointers are whole" {
    for programs in "$w64" "$w32"; do
        record -- "$programs/stacks" deep 200
        expect 'of(1111) | [.truncated, (.frames | length), .frames[199:]]' \
            '[false, 202, ["recurse", "deep", "main"]]'
    done
}

@test "a stack that is too deep is marked where it was cut" {
    record -- "$w64/stacks" deep 5000
    expect 'of(1111) | [.truncated, (.frames | length), .frames[-2:]]' \
        '[true, 256, ["recurse", "[truncated]"]]'
    "$memtraced" report trace | grep -qF '[truncated]'
}

@test "a thread's stack unwinds over pages that were never touched" {
    frames_are in_thread '.[:2]' '["recurse", "untouched_frame"]'
}

@test "a stack unwinds through libc" {
    frames_are through_libc '[.[0], .[-2:]]' '["compare", ["through_libc", "main"]]'
}

@test "a stack unwinds through a signal, whose trampoline has a name" {
    frames_are in_signal '[.[0], (.[1] | test("restore|sigreturn|trampoline")), .[-2:]]' \
        '["handler", true, ["in_signal", "main"]]'
}

@test "a return address is looked up at minus one" {
    frames_are ends_in_a_call . '["leak_and_exit", "ends_in_a_call", "main"]'
}

@test "a coroutine's own stack is copied" {
    record -- "$w64/stacks" in_coroutine
    expect 'of(1111).frames[:4]' '["recurse", "recurse", "recurse", "coroutine_body"]'
}

@test "inlined functions are frames, each with its line" {
    line_of() { grep -n "$1" "$sources/stacks.c" | cut -d: -f1; }
    frames_are with_inlining . '["inlined_helper", "with_inlining", "main"]'
    expect 'of(1111).sources[:2] | map(sub(".*/"; ""))' \
        "[\"stacks.c:$(line_of 'the inlined line')\", \"stacks.c:$(line_of 'the calling line')\"]"
}

@test "a constructor that the dynamic loader runs has a whole stack" {
    for programs in "$w64" "$w32"; do
        record -- "$programs/operators" forms
        expect '[native | select(.addresses[0] | startswith("libstdc++")) | .truncated]' '[false]'
    done
}

@test "frames are named by what was mapped when the allocation was made" {
    record -- "$w64/stacks" plugins "$w64"/libraries/{red,tan}.so >addresses
    [[ $(sort -u addresses | wc -l) == 1 ]]
    expect 'of(2222).frames' '["red_private", "entry", "plugins", "main"]'
    expect 'of(3333).frames' '["tan_private", "entry", "plugins", "main"]'
}

@test "a library that was deleted while mapped still has names" {
    cp "$w64/counting" program
    start ./program wait leak 3
    rm program
    attach --pid "$target"
    finish
    expect 'of(300).frames' '["leak", "main"]'
}

@test "a target in another mount namespace is read through its own root" {
    mkdir private
    cp "$w64/libraries/tan.so" private/library.so
    start unshare --mount sh -c 'mount -t tmpfs none private && cp "$0/libraries/red.so" \
        private/library.so && exec "$0/stacks" wait plugins private/library.so' "$w64"
    attach --pid "$target"
    finish
    expect 'of(2222).frames[0]' '"red_private"'
}

record_plugin() {
    record -- "$w64/stacks" plugins "$1" >/dev/null
}

@test "a stripped library has its exported names, and offsets that addr2line resolves" {
    strip -o red.so "$w64/libraries/red.so"
    record_plugin ./red.so
    expect 'of(2222).frames[1]' '"entry"'
    frame=$(query 'of(2222).frames[0]' | jq -r .)
    [[ $frame == red.so+0x* ]]
    addr2line --functions -e "$w64/libraries/red.so" "${frame#*+}" | grep -qx red_private
}

@test "names come from .gnu_debugdata" {
    objcopy --only-keep-debug "$w64/libraries/red.so" mini
    objcopy --strip-all --keep-symbol=red_private mini
    xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$w64/libraries/red.so" red.so
    record_plugin ./red.so
    expect 'of(2222).frames[:2]' '["red_private", "entry"]'
}

@test "names and lines come from a debug file found by build id, in the target's root" {
    id=$(readelf -n "$w64/libraries/red.so" | awk '/Build ID/ { print $3 }')
    mkdir -p "debug/.build-id/${id:0:2}"
    objcopy --only-keep-debug "$w64/libraries/red.so" "debug/.build-id/${id:0:2}/${id:2}.debug"
    strip -o red.so "$w64/libraries/red.so"
    record -- unshare --mount sh -c 'mount --bind debug /usr/lib/debug && exec "$@"' - \
        "$w64/stacks" plugins ./red.so >/dev/null
    expect 'of(2222) | [.frames[0], (.sources[0] | test("red.c:[0-9]+$"))]' '["red_private", true]'
}

@test "a library mapped straight from an APK has names" {
    mkdir -p lib/x86_64
    cp "$w64/libraries/red.so" lib/x86_64/libred.so
    # Two local headers of 30 bytes and their names, padded so that the library starts on a page.
    head -c $((4096 - 2 * 30 - 7 - 20)) /dev/zero >padding
    zip -q -0 -X -D app.apk padding lib/x86_64/libred.so
    entry=0x$(nm lib/x86_64/libred.so | awk '$3 == "entry" { print $1 }')
    record -- "$w64/stacks" from_archive app.apk 4096 "$entry"
    expect 'of(2222) | [.frames, (.addresses[0] | startswith("libred.so+"))]' \
        '[["red_private", "entry", "from_archive", "main"], true]'
}

@test "--symbols names a stripped library afterwards, by build id alone" {
    strip -o red.so "$w64/libraries/red.so"
    record_plugin ./red.so
    mkdir -p right/stripped right/full wrong
    mv red.so right/stripped/
    cp "$w64/libraries/red.so" right/full/renamed.so
    cp "$w64/libraries/tan.so" wrong/red.so

    report --symbols right
    expect 'of(2222) | [.frames[0], (.sources[0] | test("red.c:"))]' '["red_private", true]'
    report --symbols wrong 2>log
    expect 'of(2222).frames[0] | startswith("red.so+0x")' true
    grep -q 'red.so in wrong is not used.*another build id' log
    run -1 "$memtraced" report --symbols missing trace
    [[ $output == *"cannot read missing"* ]]
}

@test "a target's names stay text" {
    cp "$w64/stacks" $'evil\e[31m'
    record -- ./$'evil\e[31m' hostile_thread_name
    expect '[p.name, of(1111).threads[0].name]' '["evil\u001b[31m", "\u001b[2J\n\"\\xff"]'
    "$memtraced" report trace >text
    run -1 grep -q $'\e' text
    grep -qF 'thread \x1b[2J\x0a"\xff' text
}
