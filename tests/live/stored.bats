#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

@test "each trace of a released format gives the report that it gave then" {
    for trace in "$BATS_TEST_DIRNAME"/../stored/*/*.trace; do
        echo "$trace"
        "$memtraced" report --json "$trace" >report.json 2>log
        [[ ! -s log ]]
        zcat "${trace%.trace}.json.gz" | jq -S . >expected
        # Members that have been added since are left out.
        jq -S --slurpfile old expected 'def like($old):
            if type != ($old | type) then .
            elif type == "object" then with_entries(.key as $key | select($old | has($key)) | .value |= like($old[$key]))
            elif type == "array" then [to_entries[] | .key as $at | .value | like($old[$at])]
            else . end;
            like($old[0])' report.json | diff -u expected -
    done
}
