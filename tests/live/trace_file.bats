#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

@test "a trace is private, and needs none of the target's files" {
    cp "$w64/counting" program
    umask 0
    record -- ./program leak 3
    [[ $(stat -c %a trace) == 600 ]]
    rm program
    report
    expect 'of(300).frames' '["leak", "main"]'
}

@test "a trace reads the same gzipped, and from a pipe" {
    record -- "$w64/counting" peak
    gzip -k trace
    "$memtraced" report --json trace.gz | cmp - report.json
    "$memtraced" report --json - <trace | cmp - report.json
}

@test "a recorder killed with SIGKILL loses at most the last second" {
    start "$w64/counting" leak_in_steps 5
    attach --pid "$target"
    go
    eventually is_ready 2
    sleep 1
    kill -KILL "$recorder"
    report 2>log
    grep -q 'cut short' log
    expect '[.complete, of(500).frames[0]]' '[false, "leak"]'
}

@test "a cut or damaged trace reads up to there, warns, and exits 0" {
    record -- "$w64/counting" drip 100
    size=$(stat -c %s trace)
    cp trace whole
    truncate -s $((size - 150)) trace
    report 2>log
    grep -q 'is cut short at byte' log
    expect '[.complete, p.native.allocs > 0, p.native.allocs < 100]' '[false, true, true]'

    cp whole trace
    printf 'damage' | dd of=trace bs=1 seek=$((size - 150)) conv=notrunc status=none
    report 2>log
    grep -qE 'is (damaged|cut short) at byte' log
    expect '[.complete, p.native.allocs > 0, p.native.allocs < 100]' '[false, true, true]'
}

@test "--at shows an earlier moment, with names" {
    record -- "$w64/counting" drip 100
    report --at "$(query '.seconds / 2')"
    expect '[p.state, p.native.allocs > 10, p.native.allocs < 90, native.frames[0]]' \
        '["running", true, true, "drip"]'
}

@test "a trace grows with time and stacks, not with allocations" {
    record -- "$w64/counting" churn 500000
    (($(stat -c %s trace) < 10000))
}

# refused FILE MESSAGE
refused() {
    run -1 "$memtraced" report "$1"
    [[ $output == *"$2"* && ${#lines[@]} == 1 ]]
}

@test "a file that is no trace gets a clear error" {
    record -- "$w64/counting" leak 1
    refused missing "cannot read missing: No such file"
    refused . "Is a directory"
    : >empty
    refused empty "is empty"
    refused "$w64/counting" "is not a memtraced trace"
    sed 's/$/\r/' trace >crlf
    refused crlf "line endings were changed"
    printf '\x02' | dd of=trace bs=1 seek=12 conv=notrunc status=none
    refused trace "format version 2, newer than this memtraced reads"
}

@test "an existing file survives a recording that fails to start" {
    echo precious >trace
    run -1 "$memtraced" record -o trace -- ./missing
    [[ $output == "memtraced: cannot run ./missing: No such file or directory" ]]
    run -1 "$memtraced" record -o trace --pid 4194000
    run -1 "$memtraced" record -o trace --name "nothing$$"
    [[ $(<trace) == precious && $(ls -A) == trace ]]
}

@test "an output that cannot be written is refused before the command runs" {
    echo precious >victim
    ln -s victim link
    for output_path in missing/trace . link; do
        run -1 "$memtraced" record -o "$output_path" -- touch ran
        [[ $output == *"cannot write $output_path"* ]]
    done
    [[ ! -e ran && $(<victim) == precious ]]
}

@test "a full disk ends the recording with an error, and the command finishes" {
    mkdir small
    run -1 unshare --mount sh -c 'mount -t tmpfs -o size=8k none small
        "$@"; status=$?; cp small/trace .; exit $status' - \
        "$memtraced" record -o small/trace -- sh -c '"$0" many_stacks 14 && touch finished' "$w64/stacks"
    [[ $output == *"No space left on device"* && -e finished ]]
    report
    expect .complete false
}

@test "SIGTERM ends a recorder whose FIFO has no reader, or whose trace or messages are not being read" {
    mkfifo unopened stalled
    exec {reader}<>stalled
    dd if=/dev/zero of=stalled bs=4096 oflag=nonblock 2>/dev/null || true
    start "$w64/counting" wait leak 1
    stop_recorder() {
        local status=0
        timeout --kill-after 20 1 "$memtraced" record --pid "$target" -o "$1" 2>"$2" || status=$?
        ((status == 124))
    }
    stop_recorder unopened unopened.log &
    unopened=$!
    stop_recorder stalled stalled.log &
    stalled=$!
    stop_recorder trace stalled
    wait "$unopened"
    wait "$stalled"
    exec {reader}<&-
    grep -q 'cannot write unopened: Interrupted' unopened.log
    grep -q 'cannot write stalled: Interrupted' stalled.log
    report
    expect .complete true
}
