#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# sample INTERVAL ALLOCATOR COMMAND...
sample() {
    LD_PRELOAD=$2 "$memtraced" record -q -o trace --sample "$1" -- "${@:3}" 3>&-
    report --all
}

# on_each_allocator FUNCTION: calls it with an allocator and a folder of programs.
on_each_allocator() {
    "$1" "" "$w64"
    "$1" "" "$w32"
    "$1" "$scudo64" "$w64"
    "$1" "$scudo32" "$w32"
    "$1" "$jemalloc" "$w64"
}

@test "--sample 1 is exact for the whole malloc family and C++'s operators, on each allocator" {
    is_exact() {
        sample 1 "$1" "$2/counting" every_function
        expect 'via("every_function") | [total(.live_bytes), total(.live_count), total(.allocs),
            total(.frees)]' '[1047552, 10, 15, 5]'
        expect '[.complete, p.native.error_bytes]' '[true, 0]'
        sample 1 "$1" "$2/operators" forms
        expect 'via("forms(char**)") | [total(.live_bytes), total(.allocs), total(.frees)]' '[4582, 7, 3]'
        expect 'of(1000).frames' '["gallery::Image* gallery::load<gallery::Image>(int)", "forms(char**)", "main"]'
    }
    on_each_allocator is_exact
}

@test "--sample 1 agrees with valgrind on sqlite3" {
    export LC_ALL=C
    command=(sqlite3 :memory: "with recursive c(x) as (select 1 union all select x + 1 from c
        where x < 20000) select count(distinct hex(x * 7919)) from c")
    valgrind --run-libc-freeres=no --log-file=valgrind.log "${command[@]}"
    sample 1 "" "${command[@]}"
    expect 'p.native | [.live_bytes, .live_count, .allocs, .frees, .allocated_bytes]' "$(valgrind_totals)"
}

@test "estimates are unbiased over 200 seeds, within their stated error, and exact for a huge block" {
    sample 4096 "" "$w64/sampled" mix_in_children 100
    mv report.json first.json
    sample 4096 "" "$w32/sampled" mix_in_children 100
    jq -s '{processes: map(.processes[1:][])}' first.json report.json >both.json
    mv both.json report.json
    for leaker in tiny:20000 middling:400 large:80; do
        runs="[.processes[].stacks[] | select(.kind == \"native\" and .frames[0] == \"${leaker%:*}\")]"
        # One run's deviation is at most 10%, so 3.5% is five of the mean's.
        expect "$runs | [length, (total(.live_bytes) / 200 / 400000, total(.live_count) / 200 / ${leaker#*:} | . - 1 | fabs < 0.035)]" \
            '[200, true, true]'
        expect "$runs | [(map(.live_bytes) | unique | length > 10),
            (map(select((.live_bytes - 400000 | fabs) > .error_bytes)) | length < 25)]" '[true, true]'
    done
    expect '[.processes[].stacks[] | select(.kind == "native" and .frames[0] == "huge") | .live_bytes] | unique' '[3000001]'
}

@test "a sampled block that another thread frees leaves the books" {
    sample 4096 "" "$w32/sampled" hand_over
    expect '[native | select(.frames[0] == "hand_over")] | [total(.live_bytes), total(.peak_bytes) > 9e6]' '[0, true]'
    sample 1 "" "$w64/counting" trade 20000
    expect '[.complete, (via("trade_blocks") | total(.live_bytes), total(.allocs))]' '[true, 0, 80000]'
    sample 1 "" "$w64/lifecycle" many_threads 500
    expect '[.complete, of(4500).live_count]' '[true, 500]'
}

@test "fork, exec into the other word size, dlopen and exceptions" {
    sample 1 "" "$w64/lifecycle" forks 2
    expect '[.processes[].native.live_bytes]' '[1001, 77, 77]'
    sample 64M "" "$w64/lifecycle" forks 2
    expect '[.processes[].native.sampled]' '[true, true, true]'
    sample 1 "" "$w64/lifecycle" execs "$w32/lifecycle" execs "$w64/counting" leak 2
    expect '[.processes[] | [.bits, .native.live_bytes]]' '[[64, 4321], [32, 4321], [64, 200]]'
    sample 1 "" "$w32/sampled" loads_cxx
    expect '[native | select(.frames[0] == "loads_cxx") | .live_bytes] | sort' '[0, 777]'
    for allocator in "" "$jemalloc"; do
        sample 1 "$allocator" "$w64/operators" throws >out
        [[ $(grep -c caught out) == 3 ]]
        expect 'via("allocate_further_down()") | total(.live_bytes)' 3702
    done
}

@test "a library that is loaded later keeps its own operator new" {
    for programs in "$w64" "$w32"; do
        sample 1 "" "$programs/stacks" plugins "$programs/libraries/own_operators.so"
        expect '[p.exit_status, of(4444).frames[0]]' '[0, "entry"]'
    done
}

@test "its settings are read though libc starts after it, as bionic does (a stand-in)" {
    "$memtraced" sampler kept
    preload=$w64/libraries/libc.so:$PWD/kept/64/libmemtraced.so
    sample 1 "" env "LD_PRELOAD=$preload" MEMTRACED_SAMPLE=77 "$w64/counting" leak 1
    expect p.native.sample_interval_bytes 77
    run -1 env "LD_PRELOAD=$preload" MEMTRACED_SAMPLE=77,alone printenv LD_PRELOAD
}

@test "a program or script of the other word size gets the other library, where there is no \$LIB" {
    "$memtraced" sampler kept
    printf '#! %s leak\n' "$w64/counting" >script
    chmod +x script
    assert_exec_is_sampled() {
        sample 1 "" env "LD_PRELOAD=$PWD/kept/$1/libmemtraced.so" "PATH=/nonexistent:$w32" \
            "$build/workloads/$1/lifecycle" exec_by "${@:2}" 2>log
        expect '[p.bits, p.native.sample_interval_bytes, p.exit_status]' "[$((96 - $1)), 1, 0]"
        [[ ! -s log ]]
    }
    assert_exec_is_sampled 32 execve ./script
    for function in execv execl execle fexecve; do
        assert_exec_is_sampled 64 "$function" "$w32/counting"
    done
    for function in execvp execvpe execlp; do
        assert_exec_is_sampled 64 "$function" counting
    done
    expect p.native.live_bytes 200
}

@test "another preloaded library still gets the exec calls that it wraps" {
    for case in execve:11 execle:11 execv:12 execl:12 execvpe:13 execvp:14 execlp:14; do
        run "-${case#*:}" env "LD_PRELOAD=$("$memtraced" sampler kept):$w64/libraries/exec_wrapper.so" \
            "$w64/lifecycle" exec_by "${case%:*}" "$w64/counting"
    done
}

@test "under bionic a static program is given no sampler, which its children might not load (a stand-in)" {
    "$memtraced" sampler kept
    start env "LD_PRELOAD=$w64/libraries/libc.so:$PWD/kept/64/libmemtraced.so" \
        "$w64/lifecycle" execs "$build/workloads/static/counting" wait leak 1
    [[ $(grep -z ^LD_PRELOAD= "/proc/$target/environ" | tr -d '\0') == "LD_PRELOAD=$w64/libraries/libc.so" ]]
}

@test "a failed realloc leaves the old block live" {
    sample 1 "" "$w64/counting" failures
    expect 'p.native | [.live_bytes, .live_count, .failed]' '[1000, 1, 6]'
}

@test "errno and signals are undisturbed, and gettid is its only system call" {
    for programs in "$w64" "$w32"; do
        sample 64 "" "$programs/sampled" manners
        expect '[p.exit_status, p.native.allocs > 1000]' '[0, true]'
        sample 1 "" "$programs/sampled" confined
        expect '[p.exit_status, (via("tiny") | total(.live_bytes))]' '[0, 2000]'
    done
}

@test "each build imports only what bionic has too, with no versions and no TLS" {
    for library in "$build"/sampler/for-{x86_64,i386,aarch64}-linux-gnu.so "$build/sampler/for-arm-linux-gnueabihf.so"; do
        # ARM's unwind tables name a routine, which no relocation asks the loader for.
        readelf -W --dyn-syms "$library" | awk '$7 == "UND" && $8 && $8 !~ /unwind_cpp/ { print $5, $8 }' | LC_ALL=C sort | xargs >imports
        diff - imports <<<"GLOBAL access GLOBAL close GLOBAL dlerror GLOBAL dlopen GLOBAL dlsym GLOBAL environ GLOBAL getenv GLOBAL mprotect GLOBAL open GLOBAL read GLOBAL unsetenv WEAK __errno WEAK __errno_location"
        readelf -W --dynamic --segments --relocs "$library" >headers
        run -1 grep -E 'TLS|VERNEED|TEXTREL|NEEDED|unwind_cpp' headers
    done
}

@test "a program runs on when its recorder is killed, and with none" {
    start env "LD_PRELOAD=$("$memtraced" sampler kept)" MEMTRACED_SAMPLE=1 "$w32/sampled" hand_over wait
    attach --sample 1 --pid "$target"
    kill -KILL "$recorder"
    go
    eventually is_ready 2
    go
    wait "$target"
}

@test "a daemon takes over the samples of a running process, and top marks the estimate" {
    mine=t${BASHPID}x
    cp "$w32/sampled" "$mine"
    start env "LD_PRELOAD=$("$memtraced" sampler kept)" MEMTRACED_SAMPLE=4096 "./$mine" hand_over wait
    watch --name "$mine"
    soon_sees "pid($target).native | [.sampled, (.live_bytes - 1e7 | fabs) < 2.5 * .error_bytes]" '[true, true]'
    "$memtraced" top --state-dir state --once | grep -E " ~(8|9|10)[.0-9]*M .*$mine"
    eventually grep -q "^memtraced_.*traced_live_error_bytes{.*} [1-9]" state/metrics.prom
    go
    soon_sees "pid($target).native.live_bytes < 20000" true

    first=$target
    start env "LD_PRELOAD=$("$memtraced" sampler kept)" MEMTRACED_SAMPLE=4096 "./$mine" hand_over wait
    soon_sees "[pid($target, $first).native.live_bytes > 8e6] | sort" '[false, true]'
}

@test "every view and export says that the figures are estimates" {
    "$memtraced" record -o trace --sample 4096 -- "$w64/sampled" mix 2>log
    grep -q 'an estimated' log
    "$memtraced" report trace | grep -qE 'Native heap.*estimated, \+/- [0-9]'
    "$memtraced" report --group-by function trace | grep -qF '+/-'
    "$memtraced" top --once trace | grep -qE '~[0-9.]+M'
    for format in folded pprof perfetto html; do
        "$memtraced" export trace --format "$format" -o "out.$format"
        zcat -f "out.$format" | grep -qaiE 'sampled|estimate'
    done
    "$memtraced" export trace -o out.csv
    head -n 1 out.csv | grep -q native_error_bytes
}

@test "a static target, a setuid one and one started without the sampler are told apart" {
    "$memtraced" record -o trace --sample 4096 -- "$build/workloads/static/counting" peak 2>log
    grep -q 'not measured: it is linked statically' log
    report
    expect p.native null
    install -o 65534 -m 4755 "$w64/counting" privileged
    "$memtraced" record -o trace --sample 4096 -- ./privileged leak 1 2>log
    grep -q 'not measured: it is setuid' log
    start "$w64/counting" wait peak
    attach --sample 4096 --pid "$target"
    finish
    grep -q 'it was started without' log
    run -2 "$memtraced" record --sample 0 -- true
}
