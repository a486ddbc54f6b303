#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

va() {
    "$memtraced" va --json "$@" >report.json
    expect 'p.va | (.regions | add) - .used_bytes' 0
}

# agrees_with_trying FILLING [PREFIX...]: the process finds its largest mapping by trying.
agrees_with_trying() {
    : >out
    start "${@:2}" "$w32/spaces" largest "$1"
    va --pid "$target"
    expect p.va.largest_free_bytes "$(head -n 1 out)"
    expect p.va.used_bytes "$(awk '/^VmSize/ { printf "%.0f", $2 * 1024 }' "/proc/$target/status")"
    go
    wait "$target"
}

@test "the largest free piece is, to the byte, what the process finds by trying" {
    for filling in fresh half pinned full limited; do
        agrees_with_trying "$filling"
    done
    expect p.va.limit_bytes $((300 * 1048576 + 123))
}

@test "it is so in a 3 GiB space, with the legacy layout, and with a large stack limit" {
    for filling in fresh half full; do
        agrees_with_trying "$filling" setarch --addr-compat-layout
        agrees_with_trying "$filling" prlimit --stack=1000000000
        agrees_with_trying "$filling" setarch --3gb
    done
    expect '[p.bits, p.va.limit_bytes]' "[32, $((3 << 30))]"
}

@test "threads, their names, and what is resident are told apart from what is reserved" {
    for programs in "$w32" "$w64"; do
        start "$programs/spaces" threads_and_memory 40
        va --pid "$target"
        expect 'p.va | [.threads, .thread_names[0], (.regions.thread_stacks / 1048576 | floor)]' \
            '[41, {"name": "pool-#-work", "count": 40}, 320]'
        expect 'p.va | [.regions.other >= 64 * 1048576, (.resident.other / 1048576 | floor)]' '[true, 10]'
        expect 'p.va.resident | add' "$(query p.va.resident_bytes)"
    done
}

@test "a 64-bit process near vm.max_map_count is at risk" {
    start "$w64/spaces" many_mappings $(($(</proc/sys/vm/max_map_count) * 8 / 10)) wait
    va --pid "$target"
    expect 'p.va | [.risk, .reason, .cause]' '["warning", "mappings", "mapping_count"]'
}

@test "the picture shows the gaps, and the text names the cause" {
    start "$w32/spaces" largest pinned
    "$memtraced" va --pid "$target" >text
    grep -qE '^  20000000  \.+:\.{11,12}:\.+' text
    grep -q 'Likely cause *fragmentation' text
    "$memtraced" va --pid "$target" --warn-gap 50M | grep -q 'Risk *ok'
}

@test "without root, one's own processes can be seen, and others get one sentence" {
    start setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/8 largest fresh 8<"$w32/spaces"
    as_nobody va --json --pid "$target" >report.json
    expect p.va.largest_free_bytes "$(head -n 1 out)"
    run -1 as_nobody va --pid $$
    [[ ${#lines[@]} == 1 && $output == *"needs root"* ]]
}

@test "a map gives the same answer however it was saved" {
    start "$w32/spaces" threads_and_memory 5
    va --pid "$target"
    figures='p.va | [.used_bytes, .largest_free_bytes, .limit_bytes, .mappings, .regions]'
    live=$(query "$figures")
    for kind in maps smaps; do
        cp "/proc/$target/$kind" plain
        sed 's/$/\r/' plain >crlf
        sed 's/$/\r\r/' plain >old-adb
        tr '\n' '\r' <plain >cr
        gzip <plain >gzipped
        iconv -t UTF-16 <crlf >powershell
        printf '\xef\xbb\xbf' | cat - plain >bom
        head -c -1 plain >no-last-newline
        { echo '$ adb shell' && echo "device:/ # cat /proc/1/$kind" && cat plain && echo 'device:/ # exit'; } >prompts
        for file in plain crlf old-adb cr gzipped powershell bom no-last-newline prompts -; do
            va "$file" <plain
            expect "$figures" "$live"
            expect .complete true
        done
    done
    expect 'p.va.resident_bytes > 10e6' true
}

@test "a bad file gets an error that names the line" {
    cp "/proc/$$/maps" plain
    refused() {
        run -1 "$memtraced" va "$1"
        [[ $output == *"$2"* && ${#lines[@]} == 1 ]]
    }
    sed '3s/-/-zz/' plain >damaged
    refused damaged "line 3 cannot be read"
    sed '1s/^../zz/' plain >first
    refused first "line 1 cannot be read"
    sed '4i\Killed' plain >interrupted
    refused interrupted "line 4 cannot be read as a mapping: Killed"
    head -c $(($(head -n 6 plain | wc -c) + 20)) plain >cut-short
    refused cut-short "line 7 cannot be read"
    cat plain plain >twice
    refused twice "line $(($(wc -l <plain) + 1)) is out of order"
    echo 'cat: /proc/1/maps: Permission denied' >denied
    refused denied "no memory map in its 1 line; line 1 is: cat:"
    : >empty
    refused empty "it is empty"
    echo '----- pid 1 at 2026-01-02 03:04:05 -----' >traces
    refused traces "it is a dump of stack traces"
    echo '== dumpstate: 2026-01-02 03:04:05' | cat - traces >bugreport
    refused bugreport "the bugreport has no tombstone"
    echo 'F/DEBUG   (  9): *** *** *** *** ***' >crash-log
    refused crash-log 'the crash report has no "memory map" section'
    gzip <plain | head -c 100 >cut.gz
    refused cut.gz "damaged or cut gzip"
    refused "$memtraced" "holds no memory map"
}

@test "a map that was cut between lines is not passed off as whole" {
    head -n 10 "/proc/$$/maps" >cut-short
    va cut-short 2>log
    grep -q 'may be cut short' log
    expect .complete false
    "$memtraced" va cut-short >report 2>log
    grep -q 'Address space  at least' report
    grep -q 'Largest free   at most' report
}

# write_tombstone PID NAME TIME [MAPPING_LINE...]: that of a 32-bit process, on standard output.
write_tombstone() {
    echo '*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***'
    printf "ABI: 'arm'\nTimestamp: %s\npid: %s, tid: %s, name: main  >>> %s <<<\n" "$3" "$1" "$1" "$2"
    echo "memory map ($(($# - 2)) entries):"
    printf '    %s\n' "${@:4}" 'ff000000-ff7fffff rw- 0 800000  [stack]'
}

@test "of several maps, the one at most risk or else the latest crash is shown, or the chosen one" {
    {
        write_tombstone 10 com.late '2026-03-01 10:00:00'
        write_tombstone 20 com.early '2026-01-01 10:00:00'
        write_tombstone 30 com.damaged '2026-05-01 10:00:00' '10000000-1000zfff rw- 0 1000'
    } >crashes
    va crashes 2>log
    expect '[.processes[].pid]' '[10]'
    grep -qE '^ +2 +20 +8.0 MiB +ok +2026-01-01 10:00:00 +com.early \(line 7\)' log
    grep -q 'map 3 is left out: crashes, line 18 cannot be read' log
    for option in --pid=20 --name='*.early' --map=2; do
        va crashes "$option"
        expect '[.processes[].name]' '["com.early"]'
    done
    run -1 "$memtraced" va crashes --pid 30
    [[ $output == *"line 18 cannot be read"* ]]
    run -1 "$memtraced" va crashes --pid 40
    [[ $output == *"no map in crashes matches"*com.late* ]]

    write_tombstone 40 com.full '2025-01-01 10:00:00' '00100000-f00fffff rw- 0 f0000000' >>crashes
    "$memtraced" va crashes --all --json >report.json
    expect '[.processes[] | [.pid, .va.risk]]' '[[40, "critical"], [10, "ok"], [20, "ok"]]'
}

@test "the gaps of debuggerd's forked copy are not shown as free, nor as fragmentation" {
    mapfile -t islands < <(for start in $(seq 16 16 4064); do
        printf '%03x00000-%03x00fff rw- 0 1000\n' "$start" "$start"
    done)
    write_tombstone 10 com.game '2026-01-01 10:00:00' "${islands[@]}" >tombstone
    va tombstone
    expect '[.complete, p.va.lower_bound, p.va.cause]' '[true, true, "fragmentation"]'
    printf 'open files:\n    fd 40: /dev/mali0 (unowned)\n' >>tombstone
    va tombstone
    expect '[.complete, p.va.lower_bound, p.va.cause]' '[false, true, null]'
    "$memtraced" va tombstone >text
    grep -q 'Address space  at least ' text
    grep -q 'Largest free   at most ' text
    run -1 grep -w Free text
}

@test "showmap's table gives sizes, and no limit or gaps" {
    printf '%s\n' 'size RSS PSS # object' '4096 8 8 7 /dev/kgsl-3d0' '4096 8 8 7 TOTAL' >table
    va table
    expect 'p.va | [.regions.graphics, .parts[0].mappings, .resident_bytes]' '[4194304, 7, 8192]'
    expect 'p.va | [.limit_bytes, .largest_free_bytes, .gaps, .inaccessible]' '[null, null, null, null]'
}

@test "--max-map-count gives the limit of the machine that a map is from" {
    cp "/proc/$$/maps" plain
    va plain --max-map-count "$(wc -l <plain)"
    expect 'p.va | [.risk, .reason, .max_mappings - .mappings]' '["critical", "mappings", 0]'
}

@test "real tombstones give the same report as text and as protobuf" {
    [[ -n ${MEMTRACED_TOMBSTONES:-} ]] || skip "MEMTRACED_TOMBSTONES names no copy of /data/tombstones"
    pair_count=0
    for protobuf in "$MEMTRACED_TOMBSTONES"/*.pb; do
        [[ -e ${protobuf%.pb} ]] || continue
        va "$protobuf"
        "$memtraced" va --json "${protobuf%.pb}" | cmp - report.json
        pair_count=$((pair_count + 1))
    done
    ((pair_count > 0))
}

@test "real Android maps and tombstones give their known answers" {
    [[ -n ${MEMTRACED_SAMPLES:-} ]] || skip "MEMTRACED_SAMPLES names no folder of samples"
    known='[p.bits, p.va.mappings] + if p.bits == 32
        then [p.va | .used_bytes, .largest_free_bytes | . / 1048576 | floor] else [] end'
    while read -r file answer; do
        va "$MEMTRACED_SAMPLES/maps/$file"
        expect "$known" "$answer"
        expect 'p.va | [.risk, .regions.java_heap > 0, .regions.native_heap > 0, .regions.thread_stacks > 2e7]' \
            '["ok", true, true, true]'
    done <<'END'
aosp-libprocinfo-arm64.maps [64, 2043]
aosp-libmeminfo-x86_64.smaps [64, 2760]
bugsnag-android13-arm64.derived.maps [64, 2302]
sentry-android16-arm64.derived.maps [64, 2851]
xcrash-android10-arm32.tombstone.txt [32, 1915, 1303, 964]
xcrash-android10-x86.tombstone.txt [32, 1870, 1907, 1182]
END
    expect '[p.name, p.pid, p.va.threads, p.va.used_bytes / 1024]' '["xcrash.sample", 6367, 31, 1953040]'
}
