#!/usr/bin/env bats
# Input past a stated limit, under caps on memory and CPU time that the whole of it would break.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

stored=$BATS_TEST_DIRNAME/../stored/1

capped() {
    prlimit --as=$((400 << 20)) --cpu=5 "$memtraced" "$@"
}

# refused MESSAGE ARGUMENT...
refused() {
    run -1 capped "${@:2}"
    [[ ${lines[-1]} == "memtraced: "*"$1"* ]]
}

# multiply FILE DOUBLINGS
multiply() {
    for ((i = 0; i < $2; i++)); do
        cat "$1" "$1" >twice
        mv twice "$1"
    done
}

little_endian() {
    for number; do
        printf '%b' "$(printf '\\x%02x' $((number & 255)) $((number >> 8 & 255)) $((number >> 16 & 255)) $((number >> 24)))"
    done
}

# Makes `chunk` of 4 MiB of one record, of four bytes. gzip does the packing and the checksum.
make_chunk() {
    printf '%b' "$1" >records
    multiply records 20
    { printf '\x78\x9c' && gzip <records | tail -c +11 | head -c -8; } >packed
    { little_endian 1 "$(stat -c %s packed)" $((4 << 20)) && cat packed; } >body
    { gzip <body | tail -c 8 | head -c 4 && cat body; } >chunk
}

@test "a map or a mapping that is too large, or a gzip bomb, is refused" {
    head -c 16M /dev/zero | gzip >bomb
    multiply bomb 9
    truncate -s 5G huge
    refused "bomb inflates to more than the limit of 64.0 MiB plus 200 times its size" va bomb
    refused "bomb inflates to more than the limit" report "$stored/art.trace" --mapping bomb
    refused "huge holds more than the limit of 512.0 MiB" va huge
    refused "huge holds more than the limit of 1.0 GiB" report "$stored/art.trace" --mapping huge
    refused "bomb is not a memtraced trace" report bomb
}

@test "a trace that is a bomb is refused, whether it would take time or memory" {
    make_chunk '\x02\x08\x01\x00'
    multiply chunk 6
    head -c 16 "$stored/heap.trace" | cat - chunk >ticks
    gzip <chunk >rest
    multiply rest 10
    gzip <ticks | cat - rest >ticks.gz
    refused "ticks inflates to more than the limit" report ticks
    refused "if you trust it, gunzip it first" export ticks.gz -o out.csv
    refused "inflates to more than the limit" top --once - <ticks
    [[ ! -e out.csv ]]

    # A process, and then millions of notes on it.
    make_chunk '\x0c\x05\x01\x00'
    multiply chunk 3
    cp chunk notes
    make_chunk '\x0a\x05\x01\x00'
    head -c 16 "$stored/heap.trace" | cat - chunk notes >bomb
    refused "bomb needs more memory than the limit of 128.0 MiB plus 1000 times its size" report bomb
}

@test "a library whose MiniDebugInfo is a bomb is read without it" {
    head -c 100M /dev/zero | xz -0 >bomb.xz
    objcopy --add-section .gnu_debugdata=bomb.xz "$w64/bitmaps" hwui
    run -0 capped doctor --libs hwui
    [[ $output == *"Bitmap::~Bitmap"* && $output == *".gnu_debugdata needs more memory than the limit"* ]]
}
