#!/usr/bin/env bats
# Bitmaps of Android 8 and later, on a stand-in for libhwui.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

native_bytes=$((10 * 40000 + 800 * 600 * 4 + 400 * 300 * 4 + 500 * 300 * 4))

gallery_is_exact() {
    record "${@:2}" -- "$1" gallery
    expect 'p.bitmaps | [.count, .java_bytes, .native_bytes, .shared_bytes, .hardware_bytes, .lower_bound]' \
        "[15, 0, $native_bytes, 40000, 4096000, false]"
    expect '[p.bitmaps.largest[:4][] | [.storage, .width, .height]]' \
        '[["hardware", 1000, 1000], ["native", 800, 600], ["native", 250, 100], ["native", 200, 150]]'
    expect '[.complete, p.java, p.jni]' '[true, null, null]'
}

@test "bitmaps are split by storage, through recycle, reconfigure and two destructors" {
    gallery_is_exact "$w32/bitmaps" --no-malloc
    gallery_is_exact "$w64/bitmaps"
    expect '[p.bitmaps.groups[] | select(.count > 1) | [.count, .bytes, .frames[1], .thread, .age_seconds >= 0]]' \
        '[[10, 40000, "decode(int, int)", "bitmaps", true]]'
    "$memtraced" report trace | grep -q '10 of 39.1 KiB, 100 x 100, in the native heap'
}

@test "a library that is stripped to MiniDebugInfo is probed" {
    objcopy --only-keep-debug "$w64/bitmaps" mini
    objcopy --strip-debug mini
    xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$w64/bitmaps" hwui
    gallery_is_exact ./hwui --no-malloc
}

@test "without a probe on the release, bitmaps are not measured" {
    objcopy --wildcard --strip-symbol '_ZN7android6BitmapD*' "$w64/bitmaps" hwui
    record -- ./hwui gallery
    expect '[p.bitmaps, [p.stacks[] | select(.kind == "bitmap")]]' '[null, []]'
    "$memtraced" doctor --libs hwui | grep -q 'absent *Bitmap::~Bitmap'
}

@test "a layout that is not plausible gives an unknown size, never a wrong one" {
    for programs in "$w64" "$w32"; do
        record -- "$programs/bitmaps" other_layout
        expect 'p.bitmaps | [.count, .unknown_count, .native_bytes, .lower_bound, .largest[0].bytes]' \
            '[1, 1, null, true, null]'
    done
}

@test "an inlined createBitmap that cannot be probed gives a lower bound, or in a main caller no figure" {
    objcopy --wildcard --strip-symbol '_ZN7_JNIEnv9NewObject*' "$w64/bitmaps" hwui
    record --no-malloc -- ./hwui gallery
    expect 'p.bitmaps | [.count, .shared_bytes, .lower_bound]' '[14, 0, true]'

    objcopy --redefine-sym _ZL11from_parcelv=_ZL14Bitmap_creatorP7_JNIEnv hwui
    record --no-malloc -- ./hwui gallery
    expect 'p.bitmaps' null
    "$memtraced" doctor --libs hwui | grep -q 'inlined *bitmap::createBitmap'
}
