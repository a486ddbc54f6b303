#!/usr/bin/env bats
# What the daemon flags, when, and what it saves.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# fast_leak_is_foreseen PIECE_MIB: sets `target`.
fast_leak_is_foreseen() {
    : >out
    in_background "32/$mine" fast_leak "$1"
    target=$!
    eventually grep -q "\"pid\": $target" state/alerts.jsonl
    local seen=$EPOCHREALTIME
    wait "$target" || true
    local failed
    failed=$(awk '/^failed/ { print $3 }' out)
    echo "# $BATS_TEST_DESCRIPTION: raised $(alert "$target" va "$failed - .time") s ahead," \
        "read $(jq -n "$failed - $seen") s ahead" >&3
    [[ $(alert "$target" va "$failed - .time > 1") == true ]]
    await_alerts "$target" 'va warning, va critical, death info'
}

@test "a 32-bit process that leaks 4 GiB in five seconds is flagged a second ahead" {
    own
    watch --name "$mine"
    fast_leak_is_foreseen 4
    report_alert "$target" va
    expect '[.complete, p.state, p.va.risk, first(p.stacks[]).frames]' \
        '[true, "running", "warning", ["map", "fast_leak", "main"]]'
    # From its very first mapping.
    expect 'p.va.used_bytes - first(p.stacks[]).live_bytes < 16 * 1048576' true
    [[ $(alert "$target" death '[.signal, .figures.address_space_used_bytes > 4e9]') == '[6,true]' ]]
    report_alert "$target" death
    expect '[p.state, p.signal, p.va.refusals[0].frames[1]]' '["killed", 6, "fast_leak"]'
    grep -q "$mine (pid $target): killed by signal 6 (Aborted); last seen with address space" daemon.log
}

@test "so it is with /proc alone, though with no stacks" {
    own
    MEMTRACED_WITHOUT=bpf watch --name "$mine"
    grep -q 'only what /proc shows is watched' daemon.log
    fast_leak_is_foreseen 16
    report_alert "$target" va
    expect '[p.va.risk, p.va.cause, p.stacks]' '["warning", "mapping_leak", []]'
}

@test "a leak that stopped long before is in the trace, and each change of level is told once" {
    own
    watch --name "$mine"
    start "32/$mine" old_leak
    await_alerts "$target" 'va warning'
    report_alert "$target" va
    expect 'mapped("early_cache") | total(.live_bytes)' $((800 << 20))
    report --at 0.6
    expect '[(mapped("early_cache") | total(.live_count) | . > 10 and . < 70), mapped("last_straw"), p.va.risk]' \
        '[true, [], "ok"]'
    expect '(p.stacks | total(.live_bytes)) == p.va.used_bytes' true
    go
    await_alerts "$target" 'va warning, va ok'
    # A signal that is not delivered as itself, to a process that is reaped at once.
    kill -TERM "$target"
    await_alerts "$target" 'va warning, va ok, death info'
    [[ $(alert "$target" death .signal) == 15 ]]
}

@test "sustained growth is flagged at either word size, and a burst or a sawtooth is not" {
    own
    cp "$w64/bitmaps" "${mine}b"
    watch --name "$mine*" --growth-time 2
    declare -A pids
    for job in '64 touch_memory 400' '32 touch_memory 400' '64 start_threads 300' \
        '32 open_files 300 12000' '64 open_files 800 100' '64 touch_memory 100' '64 sawtooth'; do
        read -ra words <<<"$job"
        in_background "${words[0]}/$mine" "${words[@]:1}"
        pids[$job]=$!
    done
    in_background "./${mine}b" leak
    bitmaps=$!

    await_alerts "$bitmaps" 'bitmaps warning'
    report_alert "$bitmaps" bitmaps
    expect '[p.bits, p.va.risk, p.bitmaps.native_bytes > 32e6, first(p.stacks[] | select(.kind == "bitmap")).frames[1]]' \
        '[64, "ok", true, "decode(int, int)"]'
    kill -KILL "$bitmaps"
    await_alerts "$bitmaps" 'bitmaps warning, death info'
    [[ $(alert "$bitmaps" death '[.signal, .figures.bitmap_bytes > 32e6]') == '[9,true]' ]]

    eventually is_ready 6
    for bits in 32 64; do await_alerts "${pids[$bits touch_memory 400]}" 'memory warning'; done
    await_alerts "${pids[64 start_threads 300]}" 'threads warning'
    report_alert "${pids[64 start_threads 300]}" threads
    expect 'first(p.stacks[]).frames[:2]' '["pthread_create", "start_threads"]'
    # At that rate it would meet its limit within a minute.
    await_alerts "${pids[32 open_files 300 12000]}" 'descriptors critical'
    await_alerts "${pids[64 open_files 800 100]}" 'descriptors warning'
    has_alerts "${pids[64 touch_memory 100]}" ''
    has_alerts "${pids[64 sawtooth]}" ''
    jq -r 'select(.level != "ok").trace' state/alerts.jsonl | xargs -n 1 "$memtraced" report >/dev/null
}

# malloc_is_probed PID
malloc_is_probed() {
    local libc offset start
    read -r start libc < <(awk '/libc.so/ { sub(/-.*/, "", $1); print $1, $6; exit }' "/proc/$1/maps")
    offset=$(nm -D "$libc" | awk '$3 ~ /^malloc@/ { print $1 }')
    ! cmp -s <(dd if="/proc/$1/mem" iflag=skip_bytes,count_bytes skip=$((0x$start + 0x$offset)) count=64 status=none) \
        <(dd if="$libc" iflag=skip_bytes,count_bytes skip=$((0x$offset)) count=64 status=none)
}

malloc_is_untouched() {
    ! malloc_is_probed "$1"
}

@test "--auto-trace traces malloc for a bounded time, and nothing else does" {
    own
    cp "64/$mine" "${mine}y"
    "$memtraced" daemon --state-dir plain --name "${mine}y" --growth-time 1.5 2>/dev/null 3>&- &
    started+=($!)
    watch --name "$mine" --growth-time 1.5 --auto-trace --trace-for 1
    in_background "./${mine}y" touch_memory 500
    spared=$!
    in_background "64/$mine" touch_memory 500
    target=$!
    eventually malloc_is_probed "$target"
    eventually grep -q '"memory"' plain/alerts.jsonl
    malloc_is_untouched "$spared"
    await_alerts "$target" 'memory warning, malloc_trace info'
    eventually malloc_is_untouched "$target"
    report_alert "$target" malloc_trace
    expect '[.complete, first(native).frames[0], first(native).live_bytes == p.native.live_count * 65536]' \
        '[true, "touch_memory", true]'
    expect 'p.native | (.until_seconds - .since_seconds) as $s | [$s > 0.9 and $s < 2, .live_bytes / $s > 5e7]' '[true, true]'
    malloc_is_untouched "$spared"
}

@test "after SIGKILL nothing stays attached, and a restart just works" {
    own
    watch --name "$mine" --growth-time 1 --auto-trace
    in_background "64/$mine" touch_memory 400
    target=$!
    eventually malloc_is_probed "$target"
    mapfile -t programs < <(awk '$1 == "prog_id:" { print $2 }' "/proc/$daemon"/fdinfo/* | sort -u)
    ((${#programs[@]} > 5))
    kill -KILL "$daemon"
    watch --name "$mine"
    eventually malloc_is_untouched "$target"
    for id in "${programs[@]}"; do
        eventually bash -c "! PATH=\$PATH:/usr/sbin bpftool prog show id $id"
    done
    sees '[.processes[].pid]' "[$target]"
    eventually is_ready 1
}

@test "the real ART's references, heap and OutOfMemoryError are watched" {
    for art in "$build"/art/{11-amd64,14-i386}/run; do
        rm -rf state out
        start "$art" wait overflow
        overflowing=$target
        watch --pid "$target"
        sees 'p.jni' '{"global": 0, "weak_global": 0, "lower_bound": true}'
        go
        await_alerts "$overflowing" 'jni_global warning, jni_global critical, death info'
        report_alert "$overflowing" jni_global
        expect 'p.alerts[0].frames[1]' '"com.example.App.overflow"'
        kill "$daemon"
        wait "$daemon"
    done
    start "$art" -Xmx32m wait exhaust
    watch --pid "$target"
    go
    eventually grep -q '"death"' state/alerts.jsonl
    [[ $(alert "$target" out_of_memory .message) == *"the Java heap reached its limit"* ]]
    [[ $(alert "$target" out_of_memory .figures.java_heap_limit_bytes) == $((32 << 20)) ]]
}

@test "a leak of threads stands under one stack" {
    own
    watch --name "$mine"
    start "32/$mine" start_threads 50
    soon_sees 'mapped("start_threads") | map(.live_count)' '[50]'
}
