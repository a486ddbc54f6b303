#!/usr/bin/env bats
# Each export is read by an outside program, and must come to the report's totals.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"
# shellcheck source=tests/live/browser.bash
source "$BATS_TEST_DIRNAME/browser.bash"

hostile='</script><img src=x onerror="alert(1)">;<!--'

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    objcopy --strip-debug --redefine-sym "fill_cache=$hostile" "$w64/phases" phases
    ulimit -c 0
    awk '{ print $1 }' /proc/uptime >uptime
    "$memtraced" record -q -o heap -- bash -c "exec -a \$'=1+1\",\\e[m<b>\\xff' ./phases service 1000" 3>&- &
    "$memtraced" record -q -o art -- "$build/art/11-i386/run" -Xmx32m exhaust-with-pixels &>/dev/null 3>&- || true
    wait $!
    "$memtraced" record -q --no-malloc -o space -- "$w32/spaces" one_large_request 2>/dev/null 3>&-
    head -c -100 heap >short
}

teardown() {
    [[ -z ${driver_pid:-} ]] || kill -KILL -- "-$driver_pid"
}

# use TRACE: it becomes `trace` and report.json.
use() {
    cp "$BATS_FILE_TMPDIR/$1" trace
    report 2>/dev/null
}

total_of() {
    query "[.processes[].stacks[] | select(.kind == \"$1\")] | total(.$2)"
}

@test "folded stacks come to the report's totals, and a name cannot break a line" {
    sum() { "$memtraced" export trace --format folded -o - "$@" | awk '{ sum += $NF } END { printf "%.0f", sum }'; }
    use heap
    [[ $(sum) == "$(total_of native live_bytes)" && $(sum --kind mmap) == "$(total_of mmap live_bytes)" ]]
    [[ $(sum --weight allocs) == "$(query '.processes | total(.native.allocs)')" ]]
    [[ $(sum --at peak --pid "$(query p.pid)" --name none) == "$(query '.processes | total(.native.peak_bytes)')" ]]
    "$memtraced" export trace -o out.folded --name '=1*'
    grep -qxF "main;${hostile//;/:} 12000000" out.folded
    use art
    [[ $(sum --kind jni_global) == "$(query p.jni.global)" ]]
    use short
    "$memtraced" export trace -o out.folded 2>log
    [[ -s out.folded ]]
    run ! grep -v '^\[incomplete\];' out.folded
}

pprof() {
    GOCACHE=$PWD/cache command go tool pprof -symbolize=none "$@"
}

@test "pprof reads its four columns, mappings and build ids" {
    column() { pprof -top -unit B -sample_index "$1" out.pb.gz | sed -n 's/.* of \(-\?[0-9]*\)B\? total/\1/p'; }
    use heap
    "$memtraced" export trace -o out.pb.gz
    gzip -t out.pb.gz
    for pair in inuse_space:live_bytes inuse_objects:live_count alloc_space:allocated_bytes alloc_objects:allocs; do
        [[ $(column "${pair%:*}") == "$(query ".processes | total(.native.${pair#*:})")" ]]
    done
    "$memtraced" export trace -o out.pb.gz --name '=1*'
    pprof -top out.pb.gz >top
    grep -qx 'Type: inuse_space' top
    grep -qx "Build ID: $(readelf -n "$w64/phases" | awk '/Build ID/ { print $3 }')" top
    grep -qF "$hostile" top
    "$memtraced" export trace -o early.pprof --at 1 --name '=1*'
    "$memtraced" export trace -o since.pprof --since 1 --name '=1*'
    cmp <(pprof -top -unit B -base early.pprof out.pb.gz | awk '$NF == "leak" { print $1 }' | grep .) \
        <(pprof -top -unit B since.pprof | awk '$NF == "leak" { print $1 }')
    use art
    "$memtraced" export trace -o out.pb.gz --kind bitmap
    [[ $(column inuse_space) == "$(query p.bitmaps.java_bytes)" ]]
    pprof -top -lines out.pb.gz | grep -q 'com.example.App.fill App.java:'
    use short
    "$memtraced" export trace -o out.pb.gz 2>log
    pprof -comments out.pb.gz | grep -q 'INCOMPLETE: the trace ends early'
}

# Leaves what Perfetto's importer would have in imported.json.
import() {
    "$memtraced" export trace -o out.pftrace "$@"
    sed -E 's/^  (optional|required)/  repeated/' "$BATS_TEST_DIRNAME/../../daemon/export/perfetto.proto" >wire.proto
    protoc --decode pf.Trace wire.proto <out.pftrace | jq -Rn -f "$BATS_TEST_DIRNAME/perfetto.jq" >imported.json
}

imported() {
    jq -c "def heap(\$name): [.stacks[] | select(.heap == \$name)]; $1" imported.json
}

@test "the Perfetto trace keeps to the importer's rules, on the boot clock" {
    use heap
    import
    [[ $(imported 'heap("libc.malloc") | [(map(.bytes) | add), (map(.count) | add)]') == "$(query 'p.native | [.live_bytes, .live_count]')" ]]
    [[ $(imported 'heap("mappings") | map(.bytes) | add') == "$(query p.va.used_bytes)" ]]
    [[ $(imported 'heap("libc.malloc before exec") | map(.bytes) | add') == "$(query '.processes[0].native.live_bytes')" ]]
    [[ $(imported 'heap("libc.malloc")[] | select(.bytes == 200000).frames') == '["main","serve","leak","malloc"]' ]]
    [[ $(imported '[(.dumps | length > 15 and .[-1] < 4), .is_marked]') == '[true,false]' ]]
    [[ $(imported '[.events[] | select(.track == "live heap blocks")][-1].value') == "$(query p.native.live_bytes)" ]]
    [[ $(imported ".events[0].boot_seconds - $(<"$BATS_FILE_TMPDIR/uptime") | . > 0 and . < 5") == true ]]
    use art
    import --kind bitmap --kind jni_global
    [[ $(imported '[(heap("bitmaps") | map(.bytes) | add), (heap("jni.global") | map(.count) | add)]') == "$(query '[p.bitmaps.java_bytes, p.jni.global]')" ]]
    imported '.events[].name' | grep -q 'OutOfMemoryError, the Java heap reached its limit'
    use short
    import 2>log
    [[ $(imported '[.is_marked, any(.events[]; .name == "INCOMPLETE: the trace ends early.")]') == '[true,true]' ]]
}

@test "the CSV ends on the report's figures, and no name becomes a formula" {
    last() { sqlite3 -json :memory: '.import --csv out.csv t' 'select * from t order by rowid desc limit 1' | jq -c ".[0] | $1"; }
    use heap
    "$memtraced" export trace -o out.csv
    [[ $(last '[.native_live_bytes, .native_allocs, .address_space_used_bytes] | map(tonumber)') == "$(query '[p.native.live_bytes, p.native.allocs, p.va.used_bytes]')" ]]
    [[ $(last '[.name, .bitmap_bytes, .complete]') == '["'\''=1+1\",\\x1b[m<b>\\xff","","true"]' ]]
    (($(wc -l <out.csv) > 15))
    use short
    "$memtraced" export trace -o out.csv 2>log
    [[ $(last .complete) == '"false"' ]]
}

@test "the page gives its verdict, and can be selected, zoomed and searched" {
    use heap
    "$memtraced" export trace -o page.html
    open_browser
    visit page.html
    [[ $(text_of h1) == 'Nothing is about to run out, but =1+1",\x1b[m<b>\xff (pid '*') seems to leak.' ]]
    [[ $(text_of '#verdict li' | head -n 1) == leak* ]]
    [[ $(text_of '#total') == "Native heap: $("$memtraced" report trace --name '=1*' | sed -n 's/.*Native heap *\(.*\) live\( in .*\)/\1\2/p')" ]]
    text_of '#flame div' | grep -qxF "$hostile"
    [[ $(evaluate "[all('img').length, all('#verdict b').length, performance.getEntriesByType('resource').length]") == '[0,1,0]' ]]

    type_in '#search' LEAK
    [[ $(text_of '#found') == 'Matches hold 195.3 KiB (1.2%)' && $(evaluate "all('#flame .match').length") == 1 ]]
    click '#flame div[title^="serve"]'
    [[ $(evaluate "all('#flame div').map(box => box.textContent + box.style.width)") == '["[all]100%","main100%","serve100%","leak100%"]' ]]
    click '#unzoom'
    text_of '#flame div' | grep -q one_off

    drag '#timeline .background' 0.72 0.85
    read -r from to < <(text_of '#holders-title' | sed 's/What grew from \(.*\) s to \(.*\) s/\1 \2/')
    report --since "$(jq -n "$from + 0.001")" --at "$(jq -n "$to + 0.001")"
    [[ $(text_of '#holders summary') == 'leak < serve < main' ]]
    [[ $(text_of '#total') == *" in $(query p.native.live_count) blocks" ]]
    drag '#timeline .background' 0.1 0.1
    [[ $(text_of '#holders-title') == 'Who holds it in the end' ]]
    click '#kind-mmap'
    text_of '#flame div' | grep -qx '\[allocator\]'
    click '#process option'
    console_is_empty

    use space
    "$memtraced" export trace -o page.html
    visit page.html
    text_of '#incidents' | grep -q 'A mapping of 512.0 MiB was refused'
    text_of '#legend' | grep -q '^Code'
    [[ $(evaluate "new Set(new Uint32Array(all('canvas')[0].getContext('2d').getImageData(0, 0, 2000, 512).data.buffer)).size > 2") == true ]]
    use art
    "$memtraced" export trace -o page.html
    visit page.html
    [[ $(text_of h1) == *'threw an OutOfMemoryError'*'the Java heap reached its limit.' ]]
    text_of '#bitmaps' | grep -q "$(query p.bitmaps.count)sides unknownin the Java heapcom.example.App.fill"
    text_of '#references' | grep -q global
    use short
    "$memtraced" export trace -o page.html 2>log
    visit page.html
    [[ $(text_of '#gaps') == 'Incomplete: the trace ends early.' ]]
    console_is_empty
}

@test "a failed export leaves nothing half written, and the older file as it was" {
    use art
    mkdir out
    echo older >out/page.html
    untouched() { [[ $(ls -A out) == page.html && $(<out/page.html) == older ]]; }
    run -1 bash -c "ulimit -f 100; '$memtraced' export trace -o out/page.html"
    [[ $output == *"cannot write out/page.html: File too large"* ]]
    untouched
    run -1 "$memtraced" export report.json -o out/page.html
    untouched
    mkfifo slow
    "$memtraced" export slow -o out/page.html 3>&- &
    eventually compgen -G 'out/.memtraced-*'
    kill -TERM $!
    wait $! || true
    untouched
    run -1 "$memtraced" export trace -o /dev/full --format csv
    run -1 "$memtraced" export trace -o trace --format csv
    [[ $output == *"is the trace itself"* ]]
    run -2 "$memtraced" export trace -o out/what.txt
    [[ $output == *"give --format"* ]]
    run -2 "$memtraced" export trace -o out/page.html --since 1
    untouched
    "$memtraced" export - -o out/PAGE.HTML < <(gzip <trace)
    [[ $(stat -c %a out/PAGE.HTML) == "$(stat -c %a out/page.html)" ]]
}

@test "long work shows progress" {
    use heap
    { head -c 1500 trace && sleep 1.3 && tail -c +1501 trace; } | "$memtraced" export - -o out.csv 2>log
    grep -q 'reading the trace' log
}

@test "every export and question survives a cut at any point, under the sanitizers" {
    use heap
    for size in 16 100 700 1500 $(($(stat -c %s trace) - 9)); do
        head -c "$size" trace >part
        for format in html perfetto pprof folded csv; do
            run "$build/sanitized/memtraced" export part --format "$format" -o out
            [[ $status == 0 || $output == *"has no stacks" ]]
        done
        "$build/sanitized/memtraced" report trace --base part --group-by library >out 2>log
        "$build/sanitized/memtraced" report part --base trace >out 2>log
    done
}
