# What the benchmarks share. Sourced.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

build=$(realpath "${BUILD:-build}")
memtraced=$build/memtraced
workload=$build/tests/bench/pairs
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null || true; rm -rf "$scratch"' EXIT
missed=0
sqlite_job="create table t(a, b); \
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000) \
    insert into t select hex(randomblob(8)), printf('%.*c', abs(random()) % 200, 'x') from n; \
    create index by_a on t(a); select count(distinct upper(a) || lower(b)) from t;"
python_job="import argparse, ast, \
decimal, inspect; [ast.dump(ast.parse(inspect.getsource(m))) for m in 3 * (argparse, ast, decimal, inspect)]"

# until_printed FILE PATTERN
until_printed() {
    for _ in {1..600}; do
        grep -qs -- "$2" "$1" && return
        sleep 0.05
    done
    echo "gave up waiting for '$2':" >&2
    cat "$1" >&2
    return 1
}

# A tracer takes a pid, and says when it is ready.
bare() { echo attached && exec sleep 600; }
ours() { exec "$memtraced" record -o "$scratch/trace" --pid "$1"; }
watching() { exec "$memtraced" record --no-malloc -o "$scratch/trace" --pid "$1"; }

# time_under TRACER SCENARIO ARGUMENT...: prints what the workload measured.
time_under() {
    local go target tracer
    rm -f "$scratch"/{go,out,log}
    mkfifo "$scratch/go"
    exec {go}<>"$scratch/go"
    "$workload" wait "${@:2}" <&"$go" >"$scratch/out" &
    target=$!
    until_printed "$scratch/out" ready
    "$1" "$target" &>"$scratch/log" &
    tracer=$!
    if [[ $1 == memleak || $1 == bpftrace* ]]; then
        sleep 3 # it buffers what it prints
    else
        until_printed "$scratch/log" 'attached\|^recording'
    fi
    echo >&"$go"
    wait "$target"
    kill "$tracer" 2>/dev/null || true
    wait "$tracer" || true
    exec {go}>&-
    tail -n 1 "$scratch/out"
}

milliseconds() {
    local start=$EPOCHREALTIME
    "$@" >/dev/null
    calculate "($EPOCHREALTIME - $start) * 1000" 1
    echo
}

median() {
    sort -g | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'
}

calculate() {
    awk "BEGIN { printf \"%.${2:-2}f\", $1 }"
}

figure() {
    printf '  %-58s %s\n' "$1" "$2"
}

# target LABEL VALUE OPERATOR BOUND
target() {
    local verdict=met
    awk "BEGIN { exit !($2 $3 $4) }" || { verdict=MISSED && missed=1; }
    figure "$1" "$2   (target $3 $4: $verdict)"
}

finish() {
    exit "$missed"
}
