#!/usr/bin/env bats
# The real ART 10, 11 and 14, at both word sizes.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

art=$build/art/11-amd64/run
app=com.example.App

# on_each_runtime CHECK: calls it with `art` set to each.
on_each_runtime() {
    for art in "$build"/art/{10,11,14}-{amd64,i386}/run; do
        echo "on $art"
        : >out
        "$1"
    done
}

# run_art [ART_OPTION...] SCENARIO...
run_art() {
    record --no-malloc -- "$art" "$@" >printed 2>art.log
}

@test "references are counted by the Java and native frames that made them" {
    line=$(grep -n 'the line that holds' "$BATS_TEST_DIRNAME/../art/app/com/example/App.java" | cut -d: -f1)
    check() {
        record -- "$art" references
        expect "[held(\"jni_global\", \"jni_weak\"; \"$app.hold\") | [.live_count, .frames]]" \
            "$(printf '[%s, ["make_reference", "%s.hold", "%s.references", "%s.main", "main"]]\n' \
                40 "$app"{,,} 10 "$app"{,,} | jq -s .)"
        expect '[.complete, p.jni.lower_bound]' '[true, false]'
        expect '[p.jni.global, p.jni.weak_global]' \
            "$(query '[("jni_global", "jni_weak") as $kind | [p.stacks[] | select(.kind == $kind)] | total(.live_count)]')"
        expect 'of(7777).frames[:2]' "[\"leak_native\", \"$app.references\"]"
    }
    on_each_runtime check
    run_art references
    expect "held(\"jni_global\"; \"$app.hold\").sources[1]" "\"App.java:$line\""
}

@test "counts that began after the process did are lower bounds" {
    check() {
        start "$art" wait references
        attach --no-malloc --pid "$target"
        finish
        expect '[p.jni, p.bitmaps.lower_bound]' '[{"global": 40, "weak_global": 10, "lower_bound": true}, true]'
        expect "held(\"jni_weak\"; \"$app.hold\").live_count" 10
    }
    on_each_runtime check
    "$memtraced" report trace | grep -q 'at least 40 global and at least 10 weak'
}

# overflow_is_announced SCENARIO KIND OTHER_COUNT
overflow_is_announced() {
    run ! "$memtraced" record --no-malloc -o trace -- "$art" "$1"
    [[ $output == *"reference table overflow (max=51200)"* && $output == *"WARNING: 25,600 of 51,200"* ]]
    # ART's abort starts other programs, to name its frames.
    "$memtraced" report --json trace | jq '.processes |= map(select(.alerts != []))' >report.json
    expect '[p.alerts[] | [.kind, .level, .frames[1]]]' \
        "[[\"$2\", \"warning\", \"$app.overflow\"], [\"$2\", \"critical\", \"$app.overflow\"]]"
    expect "[([p.jni.global, p.jni.weak_global] | max), p.jni.$3 < 200]" '[51200, true]'
    # The forecast at the warning, against the time that it then took to reach 80%.
    expect 'p.alerts | .[0].seconds_left * 0.6 / (.[1].seconds - .[0].seconds) | . > 0.5 and . < 2' true
}

@test "the real overflow of either table is announced early, with its stack and the time left" {
    # ART takes seconds to abort, so each version and word size has one turn.
    for art in "$build"/art/{10-i386,11-amd64,14-amd64}/run; do
        overflow_is_announced overflow jni_global weak_global
    done
    art=$build/art/14-i386/run
    overflow_is_announced overflow-weak jni_weak global
}

@test "an app that hooks these functions inline, before or after we attach, survives and is counted" {
    check() {
        for scenario in hook-before hook-after; do
            start "$art" "$scenario"
            attach --no-malloc --pid "$target"
            finish
            wait "$target"
            expect '[p.jni.global, p.notes]' '[35, []]'
        done
    }
    on_each_runtime check
}

@test "a churn of references sheds stacks, then the probes, and says so" {
    run_art churn
    expect '[p.jni, [p.notes[] | test("stacks were shed"), test("probes were removed")], p.exit_status]' \
        '[null, [true, false, false, true], 0]'
    expect '[p.stacks[] | select(.kind == "jni_global")]' '[]'
}

@test "large objects, non-movable arrays and registered bytes come, and go at a collection" {
    check() {
        for space in map freelist; do
            run_art -Xmx64m "-XX:LargeObjectSpace=$space" arrays
            expect "[held(\"java_large\"; \"$app.fill\").live_bytes] | sort" '[3000036, 4000024]'
            expect 'p.bitmaps | [.count, .java_bytes, .assumed]' '[5, 4012000, true]'
            expect '[.complete, p.java.registered_native_bytes, p.bitmaps.largest[0].frames[0]]' \
                "[true, 3000000, \"$app.fill\"]"
        done
    }
    on_each_runtime check
}

@test "the heap's size matches ART's own log, and its OutOfMemoryError is told once" {
    check() {
        run_art -Xmx64m exhaust
        free=$(grep -oP 'with \K[0-9]+(?= free bytes)' printed)
        # A collection in the background may still end after the error has been made.
        expect "p.java | [.heap_limit_bytes, .heap_used_bytes == .collections[-1].used_bytes,
            any(.collections[-2:][]; .limit_bytes - .used_bytes == $free)]" '[67108864, true, true]'
        expect '[p.java.out_of_memory[] | [.message, .verdict, .frames[0]]]' \
            "$(jq -R "[[., \"heap_limit\", \"$app.fill\"]]" printed)"
        expect '[[p.alerts[] | [.kind, .level]], p.java.bitmap_relief]' '[[["java_heap", "warning"]], null]'

        run_art -Xmx64m arrays
        logged=$(grep -oP 'Explicit.* free, \K[0-9]+(?=KB/)' art.log)
        expect 'p.java.heap_used_bytes / 1024 | floor' "$logged"
    }
    on_each_runtime check
}

@test "when pixels fill the heap, the report says what moving them would free" {
    run_art -Xmx64m exhaust-with-pixels
    expect 'p | [.java.bitmap_relief.bytes == .bitmaps.java_bytes, .java.bitmap_relief.has_room]' '[true, true]'
    "$memtraced" report trace | grep -q 'would free 6[0-9].[0-9] MiB of Java heap; the address space has room'
}

@test "a thread that cannot start is put down to the address space, or to the limit on threads" {
    art=$build/art/11-i386/run
    run_art threads
    expect '[[p.java.out_of_memory[].verdict], p.va.cause, first(p.stacks[] | select(.kind == "mmap")).frames[-3:]]' \
        "[[\"address_space\"], \"thread_leak\", [\"$app.startThreads\", \"$app.main\", \"main\"]]"

    record --no-malloc -- prlimit --nproc=20 setpriv --reuid 65533 --inh-caps +dac_read_search \
        --ambient-caps +dac_read_search "$art" threads
    expect '[p.java.out_of_memory[].verdict]' '["threads"]'
}

@test "each open dex file has its size, location and stack" {
    check() {
        cp "${art%run}plain.dex" plugin.dex
        run_art plugins "$PWD/plugin.dex"
        expect '[p.dex.files[] | select(.location | endswith("plugin.dex")) | [.bytes, .frames[:2]]] | [length, unique]' \
            "[5, [[$(stat -c %s plugin.dex), [\"dalvik.system.DexFile.open\", \"$app.loadPlugins\"]]]]"
    }
    on_each_runtime check
    "$memtraced" report trace | grep -A 1 '5 x .*plugin.dex' | grep -q DexFile.open
}

@test "bitmaps of Android 5.1 and 7 (stand-ins): in the Java heap, as NativeBitmap stubs, and shared" {
    check() {
        for release in 5 7; do
            GRAPHICS=$release run_art -Xmx64m old-bitmaps
            expect 'p.bitmaps | [.count, .java_bytes, .native_bytes, .shared_bytes, .assumed]' \
                '[4, 800800, 120000, 8192, false]'
            expect '[p.bitmaps.largest[] | [.storage, .width, .height]]' \
                '[["java", 500, 400], ["native", 300, 100], ["shared", 64, 32], ["java", 20, 10]]'
        done
    }
    on_each_runtime check
}

@test "--mapping undoes obfuscation, inlining included" {
    run_art references
    line=$(query "held(\"jni_global\"; \"$app.hold\").sources[1]" | tr -dc 0-9)
    printf '%s\r\n' '# compiler: R8' "org.shop.Cart -> $app:" '    int total -> a' \
        '    1:2:void unrelated():5:6 -> hold' \
        "    $line:$line:void org.shop.Item.pin(int):77:77 -> hold" "    $line:$line:void add():40 -> hold" \
        '    void checkOut() -> references' '    void cancel(int) -> references' >mapping.txt
    report --mapping mapping.txt
    expect 'held("jni_global"; "org.shop.Cart.add") | [.frames[1:5], .sources[1:3]]' \
        '[["org.shop.Item.pin", "org.shop.Cart.add", "org.shop.Cart.checkOut|cancel", "org.shop.Cart.main"],
          ["Item.java:77", "Cart.java:40"]]'
    echo 'what is this' >>mapping.txt
    run -1 "$memtraced" report --mapping mapping.txt trace
    [[ $output == *"line 9 cannot be read"* ]]
}

@test "doctor lists what was found in each library" {
    "$memtraced" doctor --json --libs "$build/art" >report.json
    expect '[.libraries[] | select(.path | test("(amd64|i386)/.*/libart.so.0$")) | [.measures[]]] | [length, unique]' \
        '[6, [[true, true, true, true, true, true, true]]]'
    run -1 "$memtraced" doctor --libs missing
}

@test "doctor --pid sets our figures beside those of dumpsys (a stand-in)" {
    start "$art" wait references
    printf '#!/bin/sh\necho "%s"\n' ' App Summary
                       Pss(KB)                        Rss(KB)
           Java Heap:     4048                           9000
         Native Heap:     7992' >dumpsys
    chmod +x dumpsys
    PATH=$PWD:$PATH "$memtraced" doctor --json --pid "$target" >report.json
    expect '[.dumpsys[] | [.region, .pss_bytes, .rss_bytes]]' \
        '[["java_heap", 4145152, 9216000], ["native_heap", 8183808, null]]'
    expect '[.dumpsys[1].resident_bytes > 0, (.libraries | length)]' '[true, 2]'
    "$memtraced" doctor --pid "$target" | grep -q 'dumpsys meminfo gives nothing'
}

@test "the recorder is clean under ASan and UBSan on ART" {
    memtraced=$build/sanitized/memtraced
    GRAPHICS=7 record -- "$art" -Xmx64m old-bitmaps
    run_art -Xmx64m exhaust
    "$memtraced" report --all trace >/dev/null
    "$memtraced" doctor --libs "$build/art/11-i386" >/dev/null
}

@test "an interpreted method whose dex file is not known keeps a frame" {
    start "$art" wait references
    library=$(awk '/libart\.so/ { print $6; exit }' "/proc/$target/maps")
    base=$(awk -F- '/libart\.so/ { print $1; exit }' "/proc/$target/maps")
    descriptor=$(nm -D "$library" | awk '/ __dex_debug_descriptor/ { print $1 }')
    # This empties ART's list of dex files, whose first entry is 16 bytes into the descriptor.
    dd if=/dev/zero of="/proc/$target/mem" bs=1 count=8 seek=$((0x$base + 0x$descriptor + 16)) conv=notrunc
    attach --no-malloc --pid "$target"
    finish
    expect 'held("jni_weak"; "make_reference").frames' \
        '["make_reference", "[interpreted]+0x0", "[interpreted]+0x0", "[interpreted]+0x0", "main"]'
}
