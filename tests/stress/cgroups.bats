#!/usr/bin/env bats
# shellcheck source=tests/stress/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# leak_in_cgroup LIMIT_FILE FIELD: a stand-in for the top cgroup has room for 25 s of it.
leak_in_cgroup() {
    mount -t tmpfs none /sys/fs/cgroup
    install -D /dev/stdin "/sys/fs/cgroup/$1" <<<$((9000 << 20))
    echo "$2 $((6500 << 20))" >"$(dirname "/sys/fs/cgroup/$1")/memory.stat"
    trap 'kill "${started[@]}"; wait' EXIT
    watch --name "$mine" --growth-time 1
    in_background "64/$mine" touch_memory 200
    await_alerts $! 'memory critical'
    [[ $(alert $! memory '.seconds_left | . > 15 and . < 50') == true ]]
}

# check_version MARKER LIMIT_FILE FIELD
check_version() {
    grep -q "$1" /proc/self/cgroup || skip "this machine has no such cgroups"
    own
    declare -f >functions
    declare -p mine memtraced >>functions
    unshare --mount bash -ec 'source functions; leak_in_cgroup "$@"' - "${@:2}" 3>&-
}

@test "the time left for memory goes by the limit of a cgroup of version 1" {
    check_version :memory: memory/memory.limit_in_bytes total_rss
}

@test "and by that of version 2" {
    check_version ^0:: memory.max anon
}

@test "and by memory.high, as Android 17 sets it" {
    check_version ^0:: memory.high anon
}
