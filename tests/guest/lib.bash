# The host's side of a guest's tests.
# shellcheck shell=bash disable=SC2034
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/../live/lib.bash"

# shellcheck source=tests/guest/setup_suite.bash
source "$BATS_TEST_DIRNAME/../guest/setup_suite.bash"

# A slow host may take long over what is a second to the guest.
BATS_TEST_TIMEOUT=400
page=$([[ $GUEST == *-16k ]] && echo 16384 || echo 4096)
app=com.example.App
every_function='via("every_function") | [total(.live_bytes), total(.live_count), total(.allocs), total(.frees)]'

# guest SCRIPT: runs it there, with root/lib.sh, and brings back the files that it leaves.
guest() {
    local status files
    { base64 -w 0 <<<"$1" && echo; } 1<>"$CONSOLE.in"
    read -r _ status files < <(await_answer) || { echo "the guest has died" && return 1; }
    base64 -d <<<"$files" | tar -xzm
    cat guest.log
    return "$status"
}

# open_trace NAME: for `expect`. The host must report of it just what the guest did.
open_trace() {
    echo "$1:"
    cat "$1.log"
    cp "$1.mtrace" trace
    report --all
    diff <(jq . "$1.json") <(jq . report.json)
    report
}

# finding FILE NAME: "status: detail" of one of doctor's checks.
finding() {
    jq -r ".checks[] | select(.name == \"$2\") | \"\(.status): \(.detail)\"" "$1"
}

# The guest has run leak_under_watch.
leak_was_foreseen() {
    target=$(jq -s '.[0].pid' state/alerts.jsonl)
    has_alerts "$target" 'va warning, va critical, death info'
    [[ $(alert "$target" va "$(awk '/^failed/ { print $3 }' out) - .time > 1") == true ]]
    cp "$(alert "$target" va '.trace | sub(".*/state/"; "state/")')" trace
    report
}

# The guest has recorded the scenarios of `stacks`, each under its own name.
stacks_are_whole() {
    open_trace deep
    expect 'of(1111) | [.truncated, (.frames | length), .frames[199:]]' '[false, 202, ["recurse", "deep", "main"]]'
    open_trace in_thread
    expect 'of(1111) | [.truncated, .frames[:2]]' '[false, ["recurse", "untouched_frame"]]'
    open_trace through_libc
    expect 'of(1111) | [.truncated, .frames[0], .frames[-2:]]' '[false, "compare", ["through_libc", "main"]]'
    open_trace in_signal
    expect 'of(1111) | [.truncated, .frames[0], .frames[-2:]]' '[false, "handler", ["in_signal", "main"]]'
}
