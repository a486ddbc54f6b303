#!/usr/bin/env bats
# 32-bit ARM processes on an arm64 kernel. /32 is Thumb code with .ARM.exidx, and /arm is ARM code
# with DWARF. Much of Debian's libc, and nearly all of its ART, has neither.
# shellcheck disable=SC2016 # the guest expands its own scripts
# shellcheck source=tests/guest/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

@test "$GUEST: a 32-bit ARM leak is flagged ahead, with its stack" {
    guest 'watch memtraced daemon --name watched
        leak_under_watch'
    leak_was_foreseen
    expect '[p.bits, p.va.limit_bytes, (first(p.stacks[]) | .truncated, .frames[-2:])]' \
        '[32, 4294963200, false, ["fast_leak", "main"]]'
}

@test "$GUEST: the largest free piece is, to the byte, what a 32-bit ARM process finds by trying" {
    guest 'for stack in 8192 1000000 unlimited; do
            for filling in fresh half pinned full; do
                start sh -c "ulimit -s $stack && exec /32/spaces largest $filling"
                memtraced va --json --pid $target >$stack-$filling.json
                cp out $stack-$filling.out
                kill -KILL $target
            done
        done'
    for result in *-*.json; do
        echo "$result"
        cp "$result" report.json
        expect p.va.largest_free_bytes "$(head -n 1 "${result%json}out")"
    done
}

@test "$GUEST: record --pid has its mappings exactly, no uprobe, and says how to get the heap" {
    # A uprobe on the library, placed for the 64-bit process, would kill the 32-bit one.
    guest '/64/surroundings maps_code /lib/arm-linux-gnueabihf/libc.so.6 >other &
        other=$!
        eventually grep -q mapped other
        start /arm/spaces wait pitfalls
        attach spaces --pid $other --pid $target
        go
        eventually is_ready 2
        kill -INT $recorder
        wait $recorder
        report spaces
        cp /proc/$target/status /proc/$target/maps .'
    open_trace spaces
    expect p.va.used_bytes "$(awk '/^VmSize/ { printf "%.0f", $2 * 1024 }' status)"
    expect '[.complete, p.native, (mapped("grow_by_mremap", "punch_holes") | total(.live_bytes) / 4096)]' '[true, null, 700, 69]'
    grep -q 'start it with the sampler' spaces.log
    run ! grep uprobes maps
}

@test "$GUEST: the sampler counts its heap, with whole stacks through ARM and Thumb code" {
    guest 'record counting --sample 1 -- /32/counting every_function
        record deep --sample 1 -- /32/stacks deep 200
        record through_libc --sample 1 -- /arm/stacks through_libc
        for scenario in in_thread in_signal; do record $scenario --sample 1 -- /32/stacks $scenario; done'
    open_trace counting
    report --all
    expect "$every_function" '[1047552, 10, 15, 5]'
    stacks_are_whole
}

@test "$GUEST: a thread leak on the real armhf ART names the Java method, and its OutOfMemoryError" {
    guest 'record threads --no-malloc -- /art32/run threads'
    open_trace threads
    expect '[p.va.cause, (first(p.stacks[] | select(.kind == "mmap")) | .truncated, .frames[-3:])]' \
        "[\"thread_leak\", false, [\"$app.startThreads\", \"$app.main\", \"main\"]]"
    expect '[p.java.out_of_memory[] | [.message, .verdict, (.frames | index("'"$app"'.startThreads") != null)]]' \
        "$(jq -R '[[., "address_space", true]]' threads.out)"
}

@test "$GUEST: breakpoints count references on threads made before, while and after attaching" {
    guest 'start /art32/run hold-on-threads
        attach references --pid $target
        finish
        memtraced report references.mtrace >text'
    open_trace references
    old=$(tail -n 1 out)
    # ART makes weak ones of its own, for classes that it initializes.
    expect 'p.jni | [.global, .weak_global - ([.created[] | select(.kind == "jni_weak")] | total(.count)), .lower_bound]' \
        "[$((3 * old + 5)), -20, true]"
    expect "[p.jni.created[] | select(.frames[1] == \"$app.hold\") | [.kind, .count, .frames[0, 2]]]" \
        "[[\"jni_global\", $((5 * old)), \"make_reference\", \"$app.holdOnOldThread\"],
          [\"jni_global\", 7, \"make_reference\", \"$app.holdOnNewThread\"],
          [\"jni_weak\", 30, \"make_reference\", \"$app.holdOnNewThread\"]]"
    expect '[p.stacks[] | select(.kind | startswith("jni"))]' '[]'
    grep -q "$((5 * old)) created" text
}

@test "$GUEST: the CPU's six slots go to errors, then bitmaps, then references" {
    guest 'record gallery --no-malloc -- /32/bitmaps gallery
        start env LD_PRELOAD=/32/libraries/hwui.so /art32/run wait references wait
        watch memtraced daemon --pid $target
        go
        eventually is_ready 2
        sleep 1
        memtraced top --state-dir state --json >watched.json'
    open_trace gallery
    expect 'p.bitmaps | [.count, .native_bytes, .shared_bytes, .hardware_bytes, .lower_bound]' '[15, 3400000, 40000, 4096000, false]'
    cp watched.json report.json
    expect '[p.java.out_of_memory, p.bitmaps.count, p.jni.global, p.jni.weak_global]' '[[], 0, 40, null]'
    expect '[p.notes[] | select(test("weak global references are not measured.*none is left"))] | length' 1
}

@test "$GUEST: no breakpoint goes on a process that was not chosen, or after a failed self-test" {
    guest 'start /art32/run wait references wait
        memtraced daemon --name "*" --state-dir state 2>daemon.log &
        eventually grep -q ^watching daemon.log
        export MEMTRACED_WITHOUT=breakpoints
        memtraced doctor --json >doctor.json
        attach untested --pid $target
        go
        eventually is_ready 2
        sleep 1
        memtraced top --state-dir state --pid $target --json >report.json
        finish'
    expect '[p.bits, p.jni, p.java]' '[32, null, null]'
    open_trace untested
    expect '[p.jni, p.java, (p.notes | any(test("fail the self-test")))]' '[null, null, true]'
    [[ $(finding doctor.json breakpoints) == "limited: hardware breakpoints fail"* ]]
}

@test "$GUEST: the 32-bit build warns from /proc, and doctor says why there is no more" {
    guest 'watch memtraced-arm daemon --name watched
        leak_under_watch
        ! memtraced-arm doctor --json >doctor.json'
    leak_was_foreseen
    expect '[p.va.cause, p.stacks]' '["mapping_leak", []]'
    [[ $(finding doctor.json bpf) == "missing: this is the 32-bit build"* ]]
}
