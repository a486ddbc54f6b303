#!/usr/bin/env bats
# Which processes the daemon follows, and how it behaves as a service.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

status_of() {
    awk -v field="$2:" '$1 == field { print $2 * ($3 == "kB" ? 1024 : 1) }' "/proc/$1/status"
}

@test "its figures are those of /proc and of va" {
    own
    start "32/$mine" start_threads 5
    watch --pid "$target"
    sees 'p.vitals | [.anonymous_bytes, .swapped_bytes, .threads, .descriptors]' \
        "[$(status_of "$target" RssAnon), $(status_of "$target" VmSwap), 6, $(find "/proc/$target/fd" -mindepth 1 | wc -l)]"
    expect 'p.va | [.used_bytes, .largest_free_bytes, .mappings, .regions.thread_stacks]' \
        "$("$memtraced" va --pid "$target" --json | jq '.processes[0].va | [.used_bytes, .largest_free_bytes, .mappings, .regions.thread_stacks]')"
    expect '[p.bits, p.native, p.java, p.bitmaps, p.jni, .complete]' '[32, null, null, null, null, true]'
}

follows_exec_and_exit() {
    own
    watch --name "$mine" --exclude spared
    start "64/$mine" then_exec "32/$mine" rest
    soon_sees '[.processes[] | [.pid, .bits]]' "[[$target, 64]]"
    go
    soon_sees '[.processes[] | [.pid, .bits]]' "[[$target, 32]]"
    kill "$target"
    soon_sees .processes '[]'
    start "64/$mine" then_exec /bin/sleep 100
    soon_sees '[.processes[].pid]' "[$target]"
    go
    soon_sees .processes '[]'
    [[ ! -s state/alerts.jsonl ]]
}

@test "it follows start, exec and exit" {
    follows_exec_and_exit
}

@test "it follows them with /proc alone" {
    MEMTRACED_WITHOUT=bpf follows_exec_and_exit
}

@test "an app is picked up when the zygote's child takes its package name" {
    own
    watch --name "$mine.*" --exclude '*.spared'
    start "$PWD/32/$mine" zygote "$mine.gallery" "$mine.spared" "other.$mine"
    eventually is_ready 4
    soon_sees '[.processes[] | [.name, .parent_pid]]' "[[\"$mine.gallery\", $target]]"
    soon_sees 'mapped("app_cache") | total(.live_bytes)' $((100 << 20))
}

@test "an app keeps its name and its history while it is called <pre-initialized>" {
    own
    watch --name "$mine.gallery"
    start "$PWD/32/$mine" start_app "$mine.gallery"
    soon_sees '[.processes[].name]' "[\"$mine.gallery\"]"
    go
    eventually is_ready 2
    "$memtraced" record -o trace --no-malloc --duration 0.1 --name "$mine.gallery" 3>&- &
    recorder=$!
    sleep 0.5
    sees '[.processes[].name]' "[\"$mine.gallery\"]"
    go
    wait "$recorder"
    soon_sees 'mapped("app_cache") | total(.live_bytes)' $((100 << 20))
    report
    expect '[p.pid, p.name]' "[$target, \"$mine.gallery\"]"
}

@test "a process is followed past the end of its first thread, and through a silent split" {
    own
    watch --name "$mine"
    start "32/$mine" first_thread_exits
    soon_sees '.processes | length' 1
    go
    soon_sees 'mapped("app_cache") | total(.live_bytes)' $((100 << 20))
    start "32/$mine" split_silently
    soon_sees "pid($target).va.mappings < 100" true
    go
    eventually is_ready 4
    soon_sees "pid($target).va.mappings" "$(wc -l <"/proc/$target/maps")"
}

# In a pid namespace of its own, where all processes are ours and a pid can be asked for.
everything_and_reuse() {
    watch --name '*' --exclude jq --exclude sleep --growth-time 1
    "64/$mine" touch_memory 250 >out &
    local first=$! art
    "$build/art/11-amd64/run" wait references < <(sleep 100) >>out &
    art=$!
    soon_sees "pid($art).jni.global | type" '"number"'
    # A 64-bit process gets stacks only once it has been flagged.
    soon_sees "pid($$).va.refusals" null
    await_alerts "$first" 'memory warning'
    soon_sees "pid($first).va.refusals" '[]'

    kill -STOP "$daemon"
    kill -KILL "$first"
    wait "$first" || true
    echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
    "32/$mine" rest >>out &
    [[ $! == "$first" ]]
    kill -CONT "$daemon"
    await_alerts "$first" 'memory warning, death info'
    [[ $(alert "$first" death '[.signal, .exit_status]') == '[9,null]' ]]
    soon_sees "[pid($first) | [.bits, .state == \"running\", (.alerts | length)]] | sort" '[[32, true, 0], [64, false, 1]]'
}

@test "watching everything finds ART by itself, and a reused pid is a new process" {
    own
    declare -f >functions
    declare -p mine memtraced build >>functions
    unshare --pid --fork --mount-proc --kill-child bash -Eec 'source functions
        trap "echo failed: \$BASH_COMMAND" ERR; everything_and_reuse' 3>&-
}

@test "it keeps no file open, and no memory, for processes that have gone" {
    own
    memtraced=$build/sanitized/memtraced
    watch --name "$mine"
    open_files() { find "/proc/$daemon/fd" -mindepth 1 | wc -l; }
    before=$(open_files)
    "$w64/watched" spawn 300 20 "32/$mine" live_briefly 30
    "$w64/watched" spawn 300 20 "64/$mine" live_briefly 60
    soon_sees .processes '[]'
    is_back() { (($(open_files) == before)); }
    eventually is_back
    start "32/$mine" old_leak
    await_alerts "$target" 'va warning'
    look
    # LeakSanitizer has the last word.
    kill "$daemon"
    wait "$daemon" || { cat daemon.log && false; }
}

@test "metrics pass promtool with a hostile name, and say when the daemon has stopped" {
    own
    start "$PWD/64/$mine" renamed $'a"b\\c\n\e[31m\xff}'
    watch --pid "$target" --metrics-file public.prom
    "$build/promtool" check metrics <state/metrics.prom
    grep -qF "memtraced_threads{pid=\"$target\","'name="a\"b\\c\\x0a\\x1b[31m\\xff}"} 1' state/metrics.prom
    run ! grep -q '^memtraced_java_heap' state/metrics.prom
    [[ $(stat -c %a public.prom) == 644 ]]
    inode=$(stat -c %i state/metrics.prom)
    kill -INT "$daemon"
    wait "$daemon"
    [[ $(stat -c %i state/metrics.prom) != "$inode" && ! -e state/socket ]]
    "$build/promtool" check metrics <public.prom
    grep -qx 'memtraced_up 0' public.prom
    run ! grep -q pid= public.prom
}

@test "a clean stop saves a trace of each process that is at risk" {
    own
    start "64/$mine" rest
    start "32/$mine" idle 10
    watch --name "$mine" --warn-gap 4G
    kill "$daemon"
    wait "$daemon"
    cp state/*-stop.mtrace trace
    report
    expect '[.complete, p.pid, p.va.risk]' "[true, $target, \"warning\"]"
}

@test "its files are root's alone, it has no network socket, and a second one is refused" {
    own
    umask 0
    start "32/$mine" idle 10
    watch --pid "$target" --warn-gap 4G
    await_alerts "$target" 'va warning'
    [[ -z $(find state -perm /077) ]]
    find "/proc/$daemon/fd" -lname 'socket:*' -printf '%l\n' | tr -dc '0-9\n' | while read -r inode; do
        grep -qw "$inode" /proc/net/unix
    done
    run -1 "$memtraced" daemon --state-dir state --pid "$target"
    [[ $output == *"already running in state, as pid $daemon"* ]]
    sees p.pid "$target"
}

@test "it follows no link that was planted in a shared folder" {
    mkdir -m 1777 shared
    mkdir victim
    echo precious >victim/file
    refused() {
        run -1 timeout 10 "$memtraced" daemon --state-dir "$1" --pid $$
        [[ $output == *"$2"* && $(ls -A victim) == file && $(<victim/file) == precious ]]
    }
    ln -s ../victim shared/link
    refused shared/link 'link is a symbolic link in a folder that others can write to'
    refused shared/link/below 'link is a symbolic link'
    refused shared 'other users can write to it'
    install -d -o 65534 shared/theirs
    refused shared/theirs 'belongs to another user'
    for file in alerts.jsonl daemon.pid; do
        rm -rf shared/old
        mkdir shared/old
        ln -s ../../victim/file "shared/old/$file"
        refused shared/old "$file: it is a link"
        ln -f victim/file "shared/old/$file"
        refused shared/old "$file: it is a link"
    done
    # A link of root's own is followed, and one in the metrics' place is replaced.
    mkdir real
    ln -s real state
    ln -s ../victim/file real/metrics.prom
    watch --pid $$
    [[ ! -L real/metrics.prom && $(<victim/file) == precious ]]
}

@test "a stuck or garbage-sending client harms no one else" {
    own
    start "32/$mine" idle 10
    memtraced=$build/sanitized/memtraced
    watch --pid "$target"
    for manner in silent garbage deaf; do
        start "$w64/rude_client" "$manner" state/socket 50
        sees '.processes | length' 1
    done
    kill "$daemon"
    wait "$daemon" || { cat daemon.log && false; }
}

# crowd_at_risk COUNT
crowd_at_risk() {
    for _ in $(seq "$1"); do in_background "32/$mine" idle 10; done
}

@test "the state folder stays within its cap, and the newest trace stays in it" {
    own
    watch --name "$mine" --warn-gap 4G --max-size 256K
    echo mine >state/notes.mtrace
    crowd_at_risk 60
    has_all() { (($(grep -c '^next' daemon.log) == 60)); }
    eventually has_all
    (($(cat state/[!s]* | wc -c) <= 256 << 10))
    (($(find state -name 'flight-*' | wc -l) < 60))
    [[ -f $(tail -n 1 state/alerts.jsonl | jq -r .trace) && -f state/alerts.jsonl.1 && -f state/notes.mtrace ]]
}

full_disk() {
    mount -t tmpfs -o size=64k,mode=700 none state
    watch --name "$mine" --warn-gap 4G
    cat /dev/zero >state/filler 2>/dev/null || true
    "32/$mine" idle 10 >out &
    started+=($!)
    trap 'kill "${started[@]}" 2>/dev/null || true' EXIT
    eventually grep -q 'alerts wait' daemon.log
    grep -q "$mine (pid $!): WARNING" daemon.log
    sees p.va.risk '"warning"'
    rm state/filler
    await_alerts $! 'va warning'
    eventually grep -q '^saved late' daemon.log
    cp state/*-va.mtrace trace
    report
    # The alert may have found space before its trace did.
    [[ -f $(alert $! va .trace) || $(alert $! va .trace_error) == 'No space left on device' ]]
    expect p.pid $!
    [[ -z $(find state -name '.memtraced-*') ]]

    # With no space until the stop, the alert goes to the log.
    kill -STOP "$daemon"
    rm -f state/{alerts.jsonl,*.mtrace,metrics.prom}
    cat /dev/zero >state/filler 2>/dev/null || true
    kill -CONT "$daemon"
    kill -ABRT $!
    eventually grep -q "$mine (pid $!): killed by signal 6" daemon.log
    kill "$daemon"
    wait "$daemon"
    grep -q 'could not be written to alerts.jsonl: .*"death"' daemon.log
    grep -q "the death trace of $mine (pid $!) is lost" daemon.log
}

@test "a full disk does not stop the watching, and alerts and traces are written once there is space" {
    own
    mkdir state
    declare -f >functions
    declare -p mine memtraced >>functions
    unshare --mount bash -ec 'source functions; full_disk' 3>&-
}

@test "traces under the cap outlast a failed start and a good one" {
    mkdir -m 700 state
    truncate -s 240M state/flight-20270101T000000Z-app-1-saved.mtrace
    truncate -s 10M state/flight-20270102T000000Z-app-2-va.mtrace
    run -1 "$memtraced" daemon --state-dir state --max-size 1M --pid "$(</proc/sys/kernel/pid_max)"
    watch --pid $$
    kill "$daemon"
    wait "$daemon"
    [[ $(find state -name 'flight-*' | wc -l) == 2 ]]
}

@test "--metrics-file replaces no device, FIFO or link, whether it is there at the start or comes later" {
    mknod device c 1 3
    mkfifo fifo
    ln -s target link
    for path in device fifo link; do
        run -1 "$memtraced" daemon --state-dir state --pid $$ --metrics-file "$path"
        [[ $output == *"would replace $PWD/$path, which is a "* ]]
    done
    watch --pid $$ --metrics-file later
    ln -sf target later
    kill "$daemon"
    wait "$daemon"
    [[ -c device && -p fifo && -L link && -L later && ! -e target ]]
}

@test "the boot script's daemon detaches, and outlives its shell" {
    own
    mkdir home
    ln -s "$memtraced" home/memtraced
    printf -- '--state-dir\r\n%s\r\n--name\r\n%s\r\n\r\n--warn-gap\n4G' "$PWD/state" "$mine" >home/options
    MEMTRACED_HOME=$PWD/home setsid --wait sh -c "sh '$BATS_TEST_DIRNAME/../../packaging/memtraced-boot.sh'; kill -HUP 0" || true
    grep -q '^watching' home/boot.log
    daemon=$(<state/daemon.pid)
    started+=("$daemon")
    crowd_at_risk 1
    eventually grep -qE '^20[0-9-]+T[0-9:]+Z memtraced: .*WARNING' state/daemon.log
    run -1 "$memtraced" daemon --detach --state-dir state --name "$mine"
    [[ $output == *"already running"* ]]
    kill "$daemon"
    eventually test ! -s state/daemon.pid
}

@test "the installed systemd unit is sound" {
    make -s -C "$BATS_TEST_DIRNAME/../.." install BUILD="${BUILD:-build}" PREFIX="$PWD/usr"
    run -0 systemd-analyze verify --man=no usr/lib/systemd/system/memtraced.service
    [[ $output != *memtraced* ]]
}

@test "without root it watches the user's own processes from /proc" {
    chown 65534 .
    setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/8 rest 8<"$w32/watched" >out 3>&- &
    target=$!
    started+=("$target")
    eventually is_ready 1
    as_nobody daemon --state-dir state --pid "$target" --warn-gap 4G --detach 2>log 3>&-
    started+=("$(<state/daemon.pid)")
    await_alerts "$target" 'va warning'
    grep -q 'without root there is no BPF' log
}
