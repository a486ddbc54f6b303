#!/usr/bin/env bats
# shellcheck disable=SC2016 # the guest expands its own scripts
# ART 11, in a 64-bit process.
# shellcheck source=tests/guest/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

@test "$GUEST: the real ART has Java frames, exact references and its heap's size" {
    guest 'record references --no-malloc -- /art64/run references
        record exhaust --no-malloc -- /art64/run -Xmx64m -XX:LargeObjectSpace=freelist exhaust'
    open_trace references
    expect "[held(\"jni_global\", \"jni_weak\"; \"$app.hold\") | [.live_count, .frames]]" \
        "$(printf '[%s, ["make_reference", "%s.hold", "%s.references", "%s.main", "main"]]\n' \
            40 "$app"{,,} 10 "$app"{,,} | jq -s .)"
    open_trace exhaust
    expect 'p.java | [.heap_limit_bytes, .heap_limit_bytes - .heap_used_bytes]' \
        "[67108864, $(grep -oP 'with \K[0-9]+(?= free bytes)' exhaust.out)]"
    expect '[.complete, (p.java.out_of_memory[] | .verdict, .frames[0])]' "[true, \"heap_limit\", \"$app.fill\"]"
    expect "[held(\"java_large\"; \"$app.fill\")] | total(.live_bytes) / total(.live_count) | . >= 2000012 and . <= 2000016" true
}

@test "$GUEST: inlined copies in a stand-in for libart are probed in their wrappers" {
    guest 'record references --no-malloc -- /64/inlined_art internal_references
        record heap --no-malloc -- /64/inlined_art java_heap
        record gallery --no-malloc -- /64/bitmaps gallery'
    open_trace references
    expect 'p.jni' '{"global": 4, "weak_global": 3, "lower_bound": true}'
    open_trace heap
    expect 'p.java | [.heap_used_bytes, .registered_native_bytes, .large_object_bytes, .out_of_memory]' \
        "[$((48 << 20)), 2000, null, null]"
    open_trace gallery
    expect 'p.bitmaps | [.count, .shared_bytes, .lower_bound]' '[15, 40000, false]'
}

@test "$GUEST: on 32-bit ARM an inlined deletion gets a breakpoint, or its table is not measured" {
    [[ $GUEST == arm64-* ]] || skip 'it needs an ARM kernel'
    guest 'record references --no-malloc -- /32/inlined_art internal_references'
    open_trace references
    expect '[p.jni.global, p.jni.weak_global, p.java.out_of_memory]' '[4, null, null]'
}
