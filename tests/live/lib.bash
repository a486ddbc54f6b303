# What the live tests share. They trace only processes that they start.
# shellcheck shell=bash disable=SC2034

bats_require_minimum_version 1.5.0

build=$(realpath "${BUILD:-$BATS_TEST_DIRNAME/../../build}")
memtraced=${MEMTRACED:-$build/memtraced}
w64=$build/workloads/64
w32=$build/workloads/32
sources=$BATS_TEST_DIRNAME/../workloads
jemalloc=/usr/lib/x86_64-linux-gnu/libjemalloc.so.2
# Only LLVM 14's runtime has the older Scudo beside the standalone one.
runtimes=$(echo /usr/lib/llvm-14/lib/clang/14.*/lib/linux)
scudo64=$runtimes/libclang_rt.scudo_standalone-x86_64.so
scudo32=$runtimes/libclang_rt.scudo_standalone-i386.so
BATS_TEST_TIMEOUT=120

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    ulimit -c 0
    started=()
}

teardown() {
    { kill -KILL "${started[@]}" && wait "${started[@]}"; } 2>/dev/null || true
}

# report [OPTION...]: turns the trace into report.json, which `expect` reads.
report() {
    "$memtraced" report --json "$@" trace >report.json
}

# record [OPTION...] -- COMMAND...
record() {
    "$memtraced" record -o trace "$@" 3>&- || return
    report
}

# record_with ALLOCATOR COMMAND...: ALLOCATOR is a library to preload, or empty.
record_with() {
    record -- env "LD_PRELOAD=$1" "${@:2}"
}

# record_crash ALLOCATOR COMMAND...
record_crash() {
    if "$memtraced" record -o trace -- env "LD_PRELOAD=$1" "${@:2}"; then
        echo "it did not crash" && return 1
    fi
    report
}

# In a filter, `p` is the last process, `of(N)` its native stack that holds N bytes, and
# `via(NAME)` all of its native stacks that pass through a function. `mapped(NAME)` is the
# same for mappings, and `held(KIND; NAME)` gives those of any kind.
query() {
    jq -c "def p: .processes[-1];
        def native: p.stacks[] | select(.kind == \"native\");
        def of(\$bytes): native | select(.live_bytes == \$bytes);
        def via(\$name): [native | select(.frames | index(\$name))];
        def mapped(\$name): [p.stacks[] | select(.kind == \"mmap\" and (.frames | index(\$name)))];
        def held(kinds; \$name): kinds as \$kind | p.stacks[] | select(.kind == \$kind and (.frames | index(\$name)));
        def pid(\$pid): .processes[] | select(.pid == \$pid);
        def total(f): map(f) | add // 0;
        $1" report.json
}

# expect FILTER JSON
expect() {
    local found
    found=$(query "$1")
    [[ $found == "$(jq -c . <<<"$2")" ]] && return
    printf '%s\n  expected %s\n  found    %s\n' "$1" "$2" "$found"
    return 1
}

# From valgrind.log: [live bytes, live blocks, allocations, frees, allocated bytes].
valgrind_totals() {
    grep -E 'in use at exit|total heap usage' valgrind.log | tr -d , | cut -d: -f2 |
        grep -oE '[0-9]+' | jq -s .
}

# eventually COMMAND...
eventually() {
    local deadline=$((SECONDS + 25))
    while ((SECONDS < deadline)); do
        "$@" &>/dev/null && return
        sleep 0.02
    done
    echo "gave up waiting for: $*"
    return 1
}

is_ready() {
    (($(grep -c '^ready' out) >= $1))
}

# in_background COMMAND...: its input is what `go` writes, and its output goes to the file `out`.
in_background() {
    [[ -p input ]] || { mkfifo input && exec {input}<>input; }
    "$@" <input >>out 3>&- &
    started+=($!)
}

# start COMMAND...: sets `target` once it says that it is ready.
start() {
    local before
    before=$(grep -cs '^ready' out) || true
    in_background "$@"
    target=$!
    eventually is_ready $((before + 1))
}

go() {
    echo >&"$input"
}

# attach OPTION...: sets `recorder` once every probe is live.
attach() {
    rm -f log
    "$memtraced" record -o trace "$@" 2>log 3>&- &
    recorder=$!
    started+=("$recorder")
    eventually grep -q '^recording' log
}

# Lets the target run to its end, and with it the recorder.
finish() {
    go
    wait "$recorder"
    report
}

# From a descriptor, since the build folder may be closed to other users.
as_nobody() {
    setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/8 "$@" 8<"$memtraced"
}

# watch OPTION...: sets `daemon` once it is watching, with its state in the folder `state`.
watch() {
    rm -f daemon.log
    "$memtraced" daemon --state-dir state "$@" 2>daemon.log 3>&- &
    daemon=$!
    started+=("$daemon")
    eventually grep -q '^watching' daemon.log
}

# Copies the workload `watched` to `32/$mine` and `64/$mine`: a name that no other process has.
own() {
    mine=t${BASHPID}x
    mkdir -p 32 64
    cp "$w32/watched" "32/$mine"
    cp "$w64/watched" "64/$mine"
}

# look [OPTION...]: what the daemon sees becomes report.json. In a filter `pid(N)` is one process.
look() {
    "$memtraced" top --state-dir state --json "$@" >report.json
}

# sees FILTER JSON
sees() {
    look && expect "$@"
}

# soon_sees FILTER JSON
soon_sees() {
    eventually sees "$@" || sees "$@"
}

# alerts PID: its alerts so far, as "kind level" with commas between.
alerts() {
    jq -rs --argjson pid "$1" 'map(select(.pid == $pid) | "\(.kind) \(.level)") | join(", ")' state/alerts.jsonl
}

has_alerts() {
    [[ $(alerts "$1") == "$2" ]]
}

# await_alerts PID EXPECTED
await_alerts() {
    eventually has_alerts "$@" || { echo "found: $(alerts "$1")" && cat daemon.log && return 1; }
}

# alert PID KIND FILTER: of the first alert of that kind.
alert() {
    jq -rcs "map(select(.pid == $1 and .kind == \"$2\"))[0] | $3" state/alerts.jsonl
}

# report_alert PID KIND [OPTION...]: its trace becomes `trace` and report.json.
report_alert() {
    cp "$(alert "$1" "$2" .trace)" trace
    report "${@:3}"
}
