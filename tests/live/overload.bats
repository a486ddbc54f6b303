#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# Each block's size spells out the path that made it.
own_stack='def path: reduce (.frames | reverse[] | select(test("^go_"))) as $turn
    (0; . * 2 + (if $turn == "go_right" then 1 else 0 end));'

@test "16,384 distinct stacks each keep their own block" {
    record -- "$w64/stacks" many_stacks 14
    expect "$own_stack"'[.complete, ([native | select(path + 1 == .live_bytes)] | length)]' \
        '[true, 16384]'
}

@test "past the stack table, totals stay right, nothing gets another's stack, and it warns once" {
    record --stack-table 500 -- "$w64/stacks" many_stacks 12 2>log
    [[ $(grep -c 'stack table is full' log) == 1 ]]
    expect 'p.native | [.live_count, .live_bytes]' "[4096, $((4096 * 4097 / 2))]"
    expect '[.complete, .lost_events, .lost_stacks == via("[unknown]")[0].live_count]' \
        '[false, 0, true]'
    expect "$own_stack"'[native | select(.frames != ["[unknown]"]) | path + 1 == .live_bytes]
        | [length > 50, all]' '[true, true]'
}

# Makes COUNT allocations while the recorder is stopped, and 7 more once it has caught up.
leak_while_stopped() {
    start "$w64/counting" leak_in_steps 1 "$1" 7
    attach --ring-size 1M --pid "$target"
    go
    eventually is_ready 2
    counted() { report && expect "p.native.allocs > $1" true; }
    eventually counted 0
    kill -STOP "$recorder"
    go
    eventually is_ready 3
    kill -CONT "$recorder"
    eventually counted 1
    go
    eventually is_ready 4
    finish
}

@test "a filling ring gives up stacks before events" {
    leak_while_stopped 1300
    expect '[.complete, .lost_events, .lost_stacks > 0, p.native.live_count]' '[false, 0, true, 1308]'
    expect '.lost_stacks == via("[unknown]")[0].live_count' true
}

@test "a full ring keeps what was captured, goes on, and says how much was lost" {
    leak_while_stopped 20000
    # An allocation is a call and a return, and is missed if either is lost. A few of
    # the lost events are the heap growing.
    expect '(20008 - p.native.allocs) as $missed |
        [.complete, $missed > 0, .lost_events >= $missed, .lost_events <= 2 * $missed + 50]' \
        '[false, true, true, true]'
    expect 'via("leak") | total(.live_count) > 8' true
    [[ $(grep -c warning log) == 1 ]]
    "$memtraced" report trace | grep -q 'INCOMPLETE: .* events lost'
}

@test "after lost events no heap error is claimed" {
    start "$w64/errors" double_free wait
    attach --ring-size 64K --pid "$target"
    kill -STOP "$recorder"
    go
    wait "$target" || true
    kill -CONT "$recorder"
    wait "$recorder"
    report
    expect '[.lost_events > 0, p.errors]' '[true, []]'
}

@test "the maps, other than the ring, take under 4 MiB of kernel memory" {
    start "$w64/counting" wait leak 1
    attach --ring-size 64K --pid "$target"
    locked=$(grep -l '^map_type' /proc/"$recorder"/fdinfo/* | xargs grep -h '^memlock' |
        awk '{ sum += $2 } END { print sum }')
    ((locked > 0 && locked < 4 << 20))
}
