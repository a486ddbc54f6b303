#!/usr/bin/env bats
# Heap dumps of the real ART and of OpenJDK. `am` is a stand-in.
# shellcheck source=tests/live/lib.bash disable=SC2016
source "$BATS_TEST_DIRNAME/lib.bash"

art_dump=$BATS_FILE_TMPDIR/art.hprof
jvm_dump=$BATS_FILE_TMPDIR/jvm.hprof
java=(java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$build/hprof:$build/hprof/visualvm.jar")
leaks=com.example.Leaks

# dump_art RUNTIME FILE
dump_art() {
    "$build/art/$1/run" leaks "$2" "$build/art/$1/plain.dex" 2>/dev/null
}

setup_file() {
    dump_art 11-amd64 "$art_dump"
    "${java[@]}" Heaps 300 "$jvm_dump"
}

hprof() {
    "$memtraced" hprof --json "$@" >report.json
}

# stand_in SCRIPT: makes it the `am` of a process that sleeps, whose pid is `target`.
stand_in() {
    mkdir -p bin scratch
    printf '#!/bin/sh\necho "$@" >asked\n%s\n' "$1" >bin/am
    chmod +x bin/am
    export PATH=$PWD/bin:$PATH TMPDIR=$PWD/scratch
    in_background sleep 60
    target=$!
}

@test "each classic leak is found on ART 10, 11 and 14, and nothing else" {
    for runtime in {10,11,14}-{amd64,i386}; do
        echo "on $runtime"
        dump_art "$runtime" dump
        hprof dump
        expect '[.complete, .format, .id_bytes]' '[true, "1.0.3", 4]'
        # A screen takes 16 or 24 bytes, and an array 12 more than its contents, rounded up to 8.
        expect '[.groups[] | [.count, .cause, (.retained_bytes / 1000 | floor), .retained_native_bytes]]' \
            '[[3, "static_field", 2200, 2000000], [1, "jni_global", 400, 0], [1, "thread", 300, 0],
              [1, "handler_message", 200, 0], [1, "static_field", 0, 0]]'
        expect '.retained[1] | [.class, .leak, .root, .path, .retained_bytes - .bytes]' \
            "[\"$leaks\$Screen\", \"destroyed_activity\", \"sticky_class\",
              [\"$leaks.screens\", \"java.lang.Object[]\"], 100016]"
        expect '[.retained[4].thread, .retained[5].path[1:], .retained[6].leak]' \
            '["upload-ü中", ["android.os.MessageQueue.mMessages", "android.os.Message.next",
              "android.os.Message.callback"], "detached_fragment"]'
        expect '.bitmaps | [.count, .java_bytes, .native_bytes, .recycled_count, .duplicate_bytes]' \
            '[5, 240000, 2000000, 1, 80000]'
        expect '[.bitmaps.holders[] | [.count, .pixel_bytes, .path[0]]]' \
            "[[1, 2000000, \"$leaks.screens\"], [4, 240000, \"$leaks.gallery\"]]"
        expect '.jni_globals[0] | [.class, .references, .pinned_objects]' "[\"$leaks\$Screen\", 1, 1]"
        expect '[.reloaded[] | [.dex, .loaders, .path[0]]]' \
            "[[\"$build/art/$runtime/plain.dex\", 3, \"$leaks.plugins\"]]"
    done
}

@test "the text names each cause, and the path field by field" {
    "$memtraced" hprof "$art_dump" --top 4 >text
    diff - <(grep -A 7 '^  Leaked' text) <<END
  Leaked Activities and Fragments: 7, 3.0 MiB retained (1.9 MiB native)
    1. 3 x $leaks\$Screen, destroyed: 2.1 MiB retained (1.9 MiB native)
       Held through the static field $leaks.screens
                   [root: system class]
         alive   > static $leaks.screens
         unknown > java.lang.Object[]
         leaking   $leaks\$Screen (destroyed)
       To free it, clear $leaks.screens, or any other reference marked >
END
    for words in 'Held by a JNI global' 'Held by a running thread' 'Held by a pending Handler' \
        '... and 1 more (--top)' '2 copies of 200 x 100' 'plain.dex, by 3 class loaders'; do
        grep -qF "$words" text
    done
    "$memtraced" hprof "$art_dump" --class Activity | grep -q 'Activity: 7 strongly reachable, .*; 6 not$'
    run -0 "$memtraced" hprof "$art_dump" --class Nothing
    [[ $output == *"warning: the dump has no class Nothing"* ]]
}

@test "counts, paths and retained sizes are those of VisualVM's reader" {
    same='[.classes, .objects, ([.roots[] | select(. > 0)] | sort)]'
    # To it, the holder of a static field is a java.lang.Class.
    holders='[.retained[] | {id, retained_bytes, holders: [.path[] |
        if test("^(Heaps|sun.launcher.LauncherHelper)\\.") then "java.lang.Class"
        else sub("\\.[a-z][A-Za-z]*$"; "") end]}] | sort_by(.id)'
    "${java[@]}" Visual "$art_dump" "$leaks\$Screen" >art.json 3>&- &
    "${java[@]}" Visual "$jvm_dump" 'Heaps$Session' >jvm.json
    wait $!
    hprof "$jvm_dump" --class 'Heaps$Session'
    expect "$same" "$(jq "$same" jvm.json)"
    expect "$holders" "$(jq '.retained | sort_by(.id)' jvm.json)"
    expect '[.id_bytes, [.groups[] | [.count, .cause, .thread]]]' \
        '[8, [[1, "thread", "upload-中"], [3, "static_field", null]]]'
    expect '[.reloaded[] | [.class, .loaders]]' '[["Heaps$Plugin", 3]]'
    hprof "$art_dump" --class "$leaks\$Screen"
    expect "$same" "$(jq "$same" art.json)"
    expect '[.retained[] | [.id, .path_length]] | sort' \
        "$(jq '[.retained[] | [.id, (.holders | length)]] | sort' art.json)"
}

@test "a running JVM is dumped, and sizes are those of its own histogram" {
    start "${java[@]}" -XX:-UseCompressedOops Heaps 300
    hprof --pid "$target" -o kept
    jcmd "$target" GC.class_histogram >histogram
    steady='^(Heaps.[A-Z][a-z]+|java.util.(LinkedList|TreeMap).*)$'
    expect "[.histogram[] | select(.class | test(\"$steady\")) | \"\\(.objects) \\(.bytes) \\(.class)\"] | sort" \
        "$(awk -v steady="$steady" '$4 ~ steady { print $2, $3, $4 }' histogram | jq -Rn '[inputs] | sort')"
    expect '.histogram[] | select(.class == "Heaps$Order") | .bytes' 16800
    "$memtraced" hprof --json kept | cmp - report.json
    [[ $(stat -c %a kept) == 600 && -z $(find /tmp/memtraced-*/heap.hprof 2>/dev/null) ]]
}

@test "the real samples give their known answers" {
    [[ -n ${MEMTRACED_SAMPLES:-} ]] || skip "MEMTRACED_SAMPLES names no folder of samples"
    service=com.example.leakcanary.LeakyService
    counts='[.classes, .objects, ([.roots[]] | add), .roots.jni_global, .bitmaps.count, .bitmaps.java_bytes]'
    # Each dump also has a service that is running.
    leaked='[.retained[] | select(.root == "jni_global" and .states[-1] == "leaking") | [.path, .second.path]]'
    hprof "$MEMTRACED_SAMPLES/hprof/leak_service_binder.hprof.gz" --class "$service"
    expect "$counts" '[3645, 40773, 11424, 268, 26, 309448]'
    expect "$leaked" "[[[\"$service\$MyBinder.service\"], [\"$service.leakAllTheBinders\",
        \"java.util.ArrayList.array\", \"java.lang.Object[]\", \"$service\$MyBinder.service\"]]]"
    hprof "$MEMTRACED_SAMPLES/hprof/leak_service_binder_ignored.hprof.gz" --class "$service"
    expect "$counts" '[3630, 40222, 11404, 267, 25, 272584]'
    expect "$leaked" "[[[\"$service\$MyBinder.service\"], null]]"
    hprof "$MEMTRACED_SAMPLES/hprof/leak_service_binder_ignored.hprof.gz"
    expect '[.retained[] | [.leak, .clear_any]]' "[[\"stopped_service\", [\"$service\$MyBinder.service\"]]]"
}

@test "the collector frees a leak once the named references are cleared, and not before" {
    start "${java[@]}" Fixes before.hprof after.hprof
    hprof before.hprof
    expect '[.retained[] | [.class, [.clear_all[].reference]]] | sort' \
        '[["Fixes$Editor", ["Fixes.lastEditor", "Fixes$Home.callback"]], ["Fixes$Page", ["Fixes$Home.listener"]]]'
    # The first is on the shortest path to the Page, but holds only a live Activity.
    for reference in Fixes.foreground $(jq -r '.retained | sort_by(.class)[].clear_all[].reference' report.json); do
        echo "$reference" >&"$input"
    done
    go
    wait "$target"
    diff - <(tail -n +2 out) <<'END'
without Fixes.foreground: Editor Page
without Fixes.lastEditor: Editor Page
without Fixes$Home.callback: Page
without Fixes$Home.listener:
END

    hprof after.hprof --base before.hprof
    expect .growth.retained '{"before": 2, "after": 0, "change": -2}'
    expect '.growth.holders[0] | [.class, .objects.change, .bytes.change, .path[-3:]]' \
        '["Fixes$Entry", 1000, 1032000, ["Fixes.cache", "java.util.ArrayList.elementData", "java.lang.Object[]"]]'
    expect '.growth.classes[] | select(.class == "Fixes$Entry") | .objects' '{"before": 10, "after": 1010, "change": 1000}'
    run -0 "$memtraced" hprof before.hprof --base after.hprof
    [[ $output == *"was taken after before.hprof"* ]]
    "$memtraced" hprof after.hprof --base before.hprof >text
    grep -qF 'Fixes$Entry: +1007.8 KiB, from 10 to 1,010 objects' text
    "$memtraced" hprof after.hprof --base after.hprof | grep -q 'Nothing grew'
    echo 'Renamed -> Fixes$Entry:' >mapping
    hprof after.hprof --base after.hprof --base-mapping mapping
    expect '[.growth.classes[] | [.class, .objects.change]]' '[["Fixes$Entry", 1010], ["Renamed", -1010]]'
    run -1 "$memtraced" hprof after.hprof --base missing
}

@test "--suppressions leaves known leaks out, and says how much" {
    printf '# Known.\r\nleak:Leaks.screens\r\nleak:Unused\r\n' >known
    echo 'leak:^*$Panel$' >fragments
    hprof "$art_dump" --suppressions known --suppressions fragments
    expect '[.retained[].cause]' '["jni_global", "thread", "handler_message"]'
    expect '.suppressed | [.count, [.patterns[] | [.count, (.retained_bytes / 1000 | floor)]]]' \
        '[4, [[3, 2200], [0, 0], [1, 0]]]'
    "$memtraced" hprof "$art_dump" --suppressions known >text
    grep -q 'Suppressed: 3, 2.1 MiB retained' text
    grep -q '3     2.1 MiB  leak:Leaks.screens' text
    echo Leaks.screens >wrong
    run -1 "$memtraced" hprof "$art_dump" --suppressions wrong
    [[ $output == *"wrong, line 1: expected leak:PATTERN"* ]]
}

@test "of two dumps in one file the last is read, with a warning" {
    cat "$art_dump" "$jvm_dump" >both
    hprof "$jvm_dump"
    expected=$(query '[.complete, .objects, .reachable_bytes]')
    hprof both 2>log
    expect '[.complete, .objects, .reachable_bytes]' "$expected"
    grep -q 'warning: both: the file holds 2 dumps' log
    hprof "$jvm_dump" --base both 2>log
    grep -q 'warning: both: the file holds 2 dumps' log
}

@test "LeakCanary's test dumps give the leaks that Shark finds" {
    [[ -n ${MEMTRACED_SHARK_DUMPS:-} ]] || skip "MEMTRACED_SHARK_DUMPS names no directory of LeakCanary's dumps"
    activity=com.example.leakcanary.MainActivity
    outer='[.retained[] | select(.within_leak == null)]'
    # check_dump NAME CLASSES SHARK_BYTES: Shark counts neither array headers nor padding, which add
    # at most 19 bytes to an object.
    check_dump() {
        hprof "$MEMTRACED_SHARK_DUMPS/$1.hprof"
        expect "$outer | map(.class)" "$2"
        expect "$outer | (map(.retained_bytes) | add - $3) as \$extra |
            \$extra >= 0 and \$extra <= 19 * (map(.retained_objects) | add)" true
    }
    check_dump leak_asynctask_pre_m "[\"android.graphics.Bitmap\", \"$activity\"]" 193431
    check_dump leak_asynctask_m "[\"$activity\"]" 49584
    expect '.retained[0] | [.root, .cause, .clear_any]' "[\"sticky_class\", \"thread\", [\"$activity\$2.this\$0\"]]"
    check_dump leak_asynctask_o "[\"$activity\"]" 211038
    check_dump gcroot_unknown_object '["com.jumio.nv.NetverifyActivity", "android.widget.ScrollView"]' 5018520
    hprof "$MEMTRACED_SHARK_DUMPS/unloaded_classes-stripped.hprof"
    expect '[.complete, .bitmaps.duplicate_bytes, .reloaded]' '[true, null, []]'
}

@test "gzip and pipes give the same, and a cut or damaged dump says where" {
    hprof "$art_dump"
    gzip -1 <"$art_dump" >dump.gz
    "$memtraced" hprof --json dump.gz | cmp - report.json
    gzip -1 <"$art_dump" | "$memtraced" hprof --json - | cmp - report.json
    "$memtraced" hprof --json <(cat "$art_dump") | cmp - report.json

    head -c 700000 "$art_dump" >short
    hprof short 2>log
    expect '[.complete, .problem]' '[false, "the file is cut short at offset 700000"]'
    grep -q 'warning: short: .* partial' log
    "$memtraced" hprof short | grep -q PARTIAL
    { head -c -8 dump.gz && printf 12345678; } >bad.gz
    hprof bad.gz
    expect .complete false
    head -c 100 "$art_dump" >short
    run -1 "$memtraced" hprof short
    [[ $output == "memtraced: short holds no objects: the file is cut short at offset 100" ]]
    run -1 "$memtraced" hprof /dev/zero
    [[ $output == *"is no heap dump"* ]]
    run -2 "$memtraced" hprof
    run -2 "$memtraced" hprof dump.gz -o kept
}

@test "bombs, and what memory cannot hold, are refused" {
    header() { printf 'JAVA PROFILE 1.0.3\0\0\0\0\4\0\0\0\0\0\0\0\0\34\0\0\0\0\377\377\377\377'; }
    # repeat TIMES FILE
    repeat() { for ((i = 0; i < $1; i++)); do echo "$2"; done | xargs cat; }
    refused() { ulimit -v 400000 && timeout 20 "$memtraced" hprof "$1"; }
    head -c 16M /dev/zero | gzip >zeroes.gz
    { header | gzip && repeat 200 zeroes.gz; } >bomb
    run -1 refused bomb
    [[ $output == *"unpacks to more than the limit of 512.0 MiB"* ]]

    printf '#\0\0\0\10\0\0\0\0\0\0\0\0\10%.0s' {1..20000} | gzip >arrays.gz
    { header | gzip && repeat 300 arrays.gz; } >bomb
    run -1 refused bomb
    [[ $output == *"needs more than the limit of"*"gunzip it first" ]]
    gunzip <bomb >large
    run -1 refused large
    [[ $output == *"needs more than the limit of 293.0 MiB of memory"* ]]
    truncate -s 65G large
    run -1 refused large
    [[ $output == *"more than the limit of 64.0 GiB" ]]
}

@test "--pid waits for an am that returns before the dump is whole, and cleans up" {
    stand_in "(head -c 700000 '$art_dump'; sleep 0.3; tail -c +700001 '$art_dump') >\"\$3\" &"
    hprof --pid "$target"
    expect '[.complete, (.retained | length)]' '[true, 7]'
    [[ $(<asked) == "dumpheap $target $PWD/scratch/"* && -z $(ls scratch) ]]
    stand_in "cp '$art_dump' \"\$5\""
    hprof --pid "$target" --bitmaps
    [[ $(<asked) == "dumpheap -b png $target $PWD/scratch/"* ]]
}

@test "--pid says why there is no dump, and leaves nothing" {
    stand_in 'echo "java.lang.SecurityException: Process not debuggable" >&2'
    run -1 "$memtraced" hprof --pid "$target" -o kept
    [[ $output == *"am could not dump process $target: java.lang.SecurityException: Process not"* ]]
    stand_in "head -c 5000 '$art_dump' >\"\$3\"; sleep 60"
    run -1 "$memtraced" hprof --pid "$target" --timeout 0.2
    [[ $output == *"has written nothing for"* ]]
    run -124 timeout 0.3 "$memtraced" hprof --pid "$target"
    [[ $output == *"stopped before the dump was whole" ]]
    stand_in 'kill "$2"'
    run -1 "$memtraced" hprof --pid "$target"
    [[ $output == *"process $target ended before its dump was whole" && ! -e kept && -z $(ls scratch) ]]
}

@test "--pid sends no JVM a signal that would kill it" {
    start "${java[@]}" -Xrs Heaps 1
    run -1 "$memtraced" hprof --pid "$target"
    [[ $output == *"does not catch SIGQUIT"* ]]
    kill -0 "$target"
}
