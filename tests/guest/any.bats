#!/usr/bin/env bats
# shellcheck disable=SC2016 # the guest expands its own scripts
# What must hold on every kernel, with the static binary.
# shellcheck source=tests/guest/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

@test "$GUEST: doctor finds all that it needs, with no /tmp, passwd, terminfo or tracefs" {
    guest 'memtraced doctor --json >doctor.json; ls /tmp /etc /usr /sys/kernel/tracing/* /sys/kernel/btf/* >files || true'
    [[ $(jq -c '[.can_record, (.kernel | split(".")[:2] | join("."))]' doctor.json) == "[true,\"$(sed 's/.*-//; s/16k/6.12/' <<<"$GUEST")\"]" ]]
    run ! grep -v btf files
    [[ $GUEST != *-5.10 || ! -s files ]]
}

@test "$GUEST: the whole malloc family is exact, on glibc and Scudo" {
    guest 'record glibc -- /64/counting every_function
        record Scudo -- env LD_PRELOAD=/64/scudo.so /64/counting every_function
        record new -- env LD_PRELOAD=/64/scudo.so /64/operators forms'
    for allocator in glibc Scudo; do
        open_trace $allocator
        report --all
        expect "$every_function" '[1047552, 10, 15, 5]'
        expect '[.complete, p.errors, p.native.allocators[0].name]' "[true, [], \"$allocator\"]"
    done
    open_trace new
    report --all
    expect 'via("forms(char**)") | [total(.live_bytes), total(.allocs), total(.frees)]' '[4582, 7, 3]'
}

@test "$GUEST: stacks are whole: deep, in a thread, and through libc and a signal" {
    guest 'record deep -- /64/stacks deep 200
        for scenario in in_thread through_libc in_signal; do record $scenario -- /64/stacks $scenario; done'
    stacks_are_whole
}

@test "$GUEST: a running process is attached to, and its mappings agree with /proc" {
    guest 'start /64/spaces wait pitfalls
        attach spaces --pid $target
        go
        eventually is_ready 2
        kill -INT $recorder
        wait $recorder
        report spaces
        cp /proc/$target/status /proc/$target/maps .'
    open_trace spaces
    expect 'p.va | [.used_bytes, .mappings]' "[$(awk '/^VmSize/ { printf "%.0f", $2 * 1024 }' status), $(wc -l <maps)]"
    expect '[.complete, of(41943040).frames[0]]' '[true, "large_block"]'
    expect "[mapped(\"grow_by_mremap\", \"punch_holes\") | total(.live_bytes) / $page]" '[700, 69]'
}

@test "$GUEST: the sampler is exact at --sample 1" {
    guest 'record sampled --sample 1 -- /64/counting every_function'
    open_trace sampled
    report --all
    expect "$every_function" '[1047552, 10, 15, 5]'
}

@test "$GUEST: on Android, a 32-bit command that PATH finds gets the 32-bit sampler (a stand-in)" {
    ((page == 4096)) || skip 'no 32-bit ARM program runs on 16 KiB pages'
    guest 'mkdir -p /system/bin /data/local/tmp
        touch /system/bin/linker64
        trap "rm -r /system /data" EXIT
        PATH=/32:$PATH record sampled --sample 1 -- counting leak 2'
    open_trace sampled
    expect '[p.bits, (via("leak") | total(.live_bytes))]' '[32, 200]'
}

# All of the target's perf records are made on the second CPU.
@test "$GUEST: a CPU that comes online, or goes offline and comes back, is heard from" {
    guest 'online=/sys/devices/system/cpu/cpu1/online
        trap "echo 0 >$online" EXIT
        step="echo ready; read -r line; taskset 2 /64/stacks in_thread"
        start memtraced record -o hotplug.mtrace -- sh -c "$step; $step; echo ready"
        echo 1 >$online
        sleep 0.1
        go
        eventually is_ready 2
        echo 0 >$online
        echo 1 >$online
        sleep 0.1
        go
        wait $target
        mv err hotplug.log
        report hotplug'
    open_trace hotplug
    expect '[.complete, (.processes[] | select(.name == "stacks") | .stacks[] | select(.live_bytes == 1111) | .frames[:2])]' \
        '[true, ["recurse", "untouched_frame"], ["recurse", "untouched_frame"]]'
}

@test "$GUEST: an exec on a CPU that has no perf event yet counts as a loss" {
    guest 'online=/sys/devices/system/cpu/cpu1/online
        trap "echo 0 >$online" EXIT
        start taskset 1 sh -c "echo ready; read -r line; exec /64/counting wait leak 1"
        attach hotplug --pid $target
        kill -STOP $recorder
        echo 1 >$online
        taskset -p 2 $target
        go
        eventually is_ready 2
        kill -CONT $recorder
        finish'
    open_trace hotplug
    expect .complete false
}

@test "$GUEST: the daemon watches, top draws with no terminfo, and the kernel has no complaint" {
    guest 'start /64/watched rest
        watch memtraced daemon --pid $target
        memtraced top --state-dir state --json >report.json
        cp /proc/$target/status .
        TERM=xterm-256color /64/surroundings on_terminal memtraced top --state-dir state >screen
        dmesg; cat /proc/sys/kernel/tainted >tainted' >dmesg
    expect p.va.used_bytes "$(awk '/^VmSize/ { printf "%.0f", $2 * 1024 }' status)"
    grep -q watched screen
    [[ $(<tainted) == 0 ]] || { tail -n 60 dmesg && false; }
}
