#!/usr/bin/env bats
# Real programs from Debian, with valgrind as the outside truth.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

agrees_with_valgrind() {
    export LC_ALL=C
    # Without these options valgrind makes libc free what the program leaves live.
    valgrind --run-libc-freeres=no --run-cxx-freeres=no --log-file=valgrind.log "$@" >expected
    record -- "$@" >found
    cmp expected found
    local truth
    truth=$(valgrind_totals)
    expect 'p.native | [.live_bytes, .live_count, .allocs, .frees, .allocated_bytes]' "$truth"
    expect '[native.live_bytes] | add // 0' "$(jq '.[0]' <<<"$truth")"
    report --all
    expect '[.complete, p.errors, p.native.allocs > 100, ([native | select(.truncated)] | length)]' \
        '[true, [], true, 0]'
}

@test "sqlite3 agrees with valgrind" {
    agrees_with_valgrind sqlite3 :memory: "create table t(a, b);
        with recursive c(x) as (select 1 union all select x + 1 from c where x < 20000)
        insert into t select x, hex(x * 7919) from c;
        create index i on t(b); select count(distinct b) from t"
}

@test "jq agrees with valgrind" {
    agrees_with_valgrind jq -n '[range(3000) | {key: tostring, value: [., .]}] | from_entries | length'
}

@test "xz agrees with valgrind" {
    seq 1000 | split -l 20 - part
    agrees_with_valgrind xz --stdout -1 part*
}

@test "sed agrees with valgrind" {
    seq 5000 >numbers
    agrees_with_valgrind sed -E 's/([0-9])([0-9]+)/\2-\1/' numbers
}
