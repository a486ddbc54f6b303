# What scripts in a guest share: tests/live/lib.bash's helpers, for BusyBox's shell.
# shellcheck shell=dash disable=SC2034

# record NAME [OPTION...] -- COMMAND...: leaves NAME.mtrace, NAME.log, and its report as NAME.json.
record() {
    local name="$1"
    shift
    memtraced record -o "$name.mtrace" "$@" >"$name.out" 2>"$name.log" || { cat "$name.log" && return 1; }
    report "$name"
}

report() {
    memtraced report --json --all "$1.mtrace" >"$1.json"
}

eventually() {
    for _ in $(seq 600); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    echo "gave up waiting for: $*"
    return 1
}

is_ready() {
    [ "$(grep -c '^ready' out)" -ge "$1" ]
}

# start COMMAND...: sets `target` once it says that it is ready.
start() {
    [ -p input ] || { mkfifo input && exec 7<>input; }
    : >out
    "$@" <input >>out 2>err &
    target=$!
    eventually is_ready 1
}

go() {
    echo >&7
}

# attach NAME OPTION...
attach() {
    attached=$1
    shift
    memtraced record -o "$attached.mtrace" "$@" 2>"$attached.log" &
    recorder=$!
    eventually grep -q '^recording' "$attached.log"
}

# Lets the target run to its end, and with it the recorder.
finish() {
    go
    wait "$target"
    wait "$recorder"
    report "$attached"
}

# watch COMMAND...: that of a daemon, but for its state folder.
watch() {
    "$@" --state-dir state 2>daemon.log &
    daemon=$!
    eventually grep -q '^watching' daemon.log
}

# leak_under_watch: for a daemon that watches the name `watched`.
leak_under_watch() {
    /32/watched fast_leak 16 >out || true
    eventually grep -q '"death"' state/alerts.jsonl
}
