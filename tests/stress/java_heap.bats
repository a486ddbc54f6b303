#!/usr/bin/env bats
# shellcheck source=tests/stress/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

@test "the time left for bitmaps in the Java heap goes by that heap's limit" {
    GRAPHICS=7 start "$build/art/11-amd64/run" -Xmx512m wait leak-bitmaps
    watch --pid "$target" --growth-time 2
    go
    eventually grep -q out_of_memory state/alerts.jsonl
    [[ $(alert "$target" bitmaps .level) == critical ]]
    [[ $(alert "$target" bitmaps ".seconds_left / ($(alert "$target" out_of_memory .time) - .time) |
        . > 0.7 and . < 1.5") == true ]]
}
