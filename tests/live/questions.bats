#!/usr/bin/env bats
# What `report` can be asked, on a program whose history is known: see workloads/phases.c.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cc -O1 -g -fno-builtin -D_GNU_SOURCE -DREBUILT -pthread -o phases-2 "$sources/phases.c"
    "$memtraced" record -q -o old -- "$w64/phases" service 1000 3>&- &
    "$memtraced" record -q -o new -- ./phases-2 service 3000 3>&-
    wait $!
}

# ask TRACE [OPTION...]
ask() {
    cp "$BATS_FILE_TMPDIR"/{old,new} .
    cp "$1" trace
    report "${@:2}"
}

# from_spike_end SECONDS: a time in `old`, however long its program took to start.
from_spike_end() {
    "$memtraced" report --json "$BATS_FILE_TMPDIR/old" | jq ".processes[0].native.peak_seconds + $1"
}

@test "a steady leak is ranked above a far larger cache that has filled, and a burst is no suspect" {
    ask old
    expect '[p.suspects[] | [.frames[0], .still_growing, .live_bytes]] | .[0], .[1:] - [["fill_cache", false, 12000000]] | tostring' \
        '"[\"leak\",true,200000]" "[]"'
    expect 'p.suspects[0].growth_per_second | . > 80000 and . < 125000' true
    "$memtraced" report trace | grep -A 2 'Leak suspects' | grep -q '^ *leak '
}

@test "--since is the difference between two moments" {
    spiking=$(from_spike_end -0.05) later=$(from_spike_end 0.9)
    ask old --at "$spiking"
    before=$(query 'p.native')
    ask old --at "$later"
    after=$(query 'p.native')
    ask old --since "$spiking" --at "$later"
    expect 'p.native | [.before_bytes, .live_bytes, .allocs, .frees, .peak_bytes]' \
        "$(jq -n "[$before, $after] | [.[0].live_bytes, .[1].live_bytes - .[0].live_bytes, .[1].allocs - .[0].allocs, 1, null]")"
    expect '[native | .frames[0]], of(-30000000).before_count | tostring' '"[\"fill_cache\",\"leak\",\"spike\"]" "1"'
    expect '([native] | total(.live_bytes)) == p.change.native.bytes' true
    "$memtraced" report trace --since "$spiking" --at "$later" | grep -A 1 Shrunk | grep -q -- '-28.6 MiB in -1 block (28.6 MiB to 0 B)'
    run -1 "$memtraced" report trace --since 60
    [[ $output == *"past the end"* ]]
}

@test "--base matches stacks by name across a rebuild and a rename" {
    ask new --base old --kind native
    expect '[p.stacks[] | [.frames, .before_bytes, .live_bytes, .live_count]]' \
        '[[["leak", "serve", "service", "main"], 200000, 400000, 0]]'
    ask old --base new --kind native
    expect p.native.live_bytes -400000
    ask old --base old
    expect p.stacks '[]'
    head -c 2000 new >short
    ask old --base short 2>/dev/null
    expect .complete false
}

@test "it filters by process, kind and frame, and groups by function, library and thread" {
    ask old --frame serve --kind native
    expect '[p.native.live_bytes, [p.stacks[].frames[0]]]' '[200000, ["leak"]]'
    ask old --frame 'fill_*' --frame one_off --group-by function
    expect '[native | [.frames, .live_bytes]]' '[[["fill_cache"], 12000000], [["one_off"], 5000000]]'
    ask old --group-by thread
    expect 'of(5000000).frames' '["helper"]'
    ask old --group-by library
    expect 'of(17200000) | [.frames, .live_count]' '[["phases"], 321]'
    ask old --at peak --group-by function
    expect 'first(native) | [.frames, .live_bytes]' '[["spike"], 30000000]'
    ask old --kind mmap
    expect '[p.stacks[].kind] | unique' '["mmap"]'
    record -q -- sh -c "$w64/counting --nothing; /bin/true; exit 0"
    report --name 'tr?e'
    expect '[.processes[].name]' '["true"]'
    report --pid "$(query p.pid)"
    expect '[.processes[].name]' '["true"]'
    run -1 "$memtraced" report trace --name nobody
    run -2 "$memtraced" report trace --kind heap
    [[ $output == *"native, mmap, jni_global, jni_weak, java_large or bitmap"* ]]
}

@test "--fail-if-grown is a gate, which an incomplete trace does not pass" {
    ask new
    gate() { "$memtraced" report "$@" >/dev/null; }
    gate new --base old --kind native --fail-if-grown 400000
    run -1 gate new --base old --fail-if-grown 399999
    [[ $output == *"native grew by 390.6 KiB"* ]]
    gate old --base new --fail-if-grown 0
    gate old --fail-if-grown 17M --group-by thread
    run -1 gate old --fail-if-grown 16M --json
    gate old --since "$(from_spike_end 0.9)" --frame fill_cache --fail-if-grown 0
    run -1 gate old --kind bitmap --fail-if-grown 1G
    [[ $output == *"was not measured"* ]]
    head -c 2000 old >short
    run -1 gate short --fail-if-grown 1G
    [[ $output == *"the trace is incomplete"* ]]
}
