#!/usr/bin/env bats
# The live view, in a real terminal.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

tmux() {
    command tmux -u -S "$BATS_TEST_TMPDIR/tmux$servers" -f /dev/null "$@" 3>&-
}

# open_top 'SETTING...' OPTION...: at 80x24, in a shell that notes the terminal's modes around it.
open_top() {
    local command
    servers=$((servers + 1))
    printf -v command '%q ' "$memtraced" top --state-dir state --delay 0.2 "${@:2}"
    tmux new-session -d -x 80 -y 24 -c "$PWD" \
        "echo before; stty -g >modes; env $1 sh -c 'echo \$\$ >pid; exec \"\$@\"' - $command; echo status \$?; stty -g | cmp - modes && echo restored; sleep 100"
    started+=("$(tmux display -p '#{pid}')")
    shows 'q quit'
}

screen() {
    tmux capture-pane -p "$@"
}

has() {
    screen | grep -qE -- "$1"
}

lacks() {
    ! has "$1"
}

shows() {
    eventually has "$1" || { screen && false; }
}

hides() {
    eventually lacks "$1" || { screen && false; }
}

press() {
    tmux send-keys "$@"
}

first_row_is() {
    screen | sed -n 3p | grep -q "^ *$1"
}

is_restored() {
    shows restored
    has '^before'
    lacks 'q quit'
    [[ $(tmux display -p '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}') == '0 1 0' ]]
}

@test "the riskiest comes first, and it sorts, filters, pauses and helps" {
    own
    watch --name "$mine"
    start "64/$mine" start_threads 3
    calm=$target
    start "32/$mine" old_leak
    open_top LANG=C.UTF-8
    shows '2 processes: 0 critical, 1 warning  \(daemon\)'
    first_row_is "$target"
    shows "PID NAME +BIT +SPACE +GAP +NATV JAVA +BMP +JNI THR TREND RISK LEFT$"
    shows "$target $mine +32 ■■■· 78% +[0-9]+M +0 +- +- +- +1 \+[0-9.]+[MG] WARN +-$"
    press '<' '<'
    shows sort:THREADS
    first_row_is "$calm"
    press r
    eventually first_row_is "$target"
    press / "$calm" Enter
    hides "$target $mine"
    press Escape
    shows "$target $mine"
    press Space
    shows PAUSED
    kill "$calm"
    soon_sees '.processes | length' 1
    sleep 0.5
    has "$calm $mine"
    press Space
    hides "$calm $mine"
    press '?'
    shows 'A dash is not measured'
    press q
    is_restored
    has 'status 0'
}

@test "a process opens on its map, history, stacks and alerts, and a key saves its trace" {
    own
    watch --name "$mine"
    start "32/$mine" old_leak
    open_top LANG=C.UTF-8
    shows WARN
    press Enter
    shows '^  [0-9a-f]{8}  [Oo.]{64}$'
    press End
    shows 'Thread stacks'
    press 2
    shows 'address space .*█ +3.1 GiB'
    press Tab
    shows '2.3 GiB in 24 mappings, up 2.3 GiB in the last minute'
    has 'last_straw +watched.c'
    press 5
    shows 'WARNING: most of the address space is used'
    press s
    shows 'saved.mtrace'
    cp state/*-saved.mtrace trace
    report
    expect 'mapped("early_cache") | total(.live_bytes)' $((800 << 20))
    kill -KILL "$target"
    press Escape
    shows 'WARN gone'
}

@test "a key starts and stops tracing malloc, and so does leaving" {
    own
    watch --name "$mine"
    in_background "64/$mine" touch_memory 1000
    target=$!
    open_top LANG=C.UTF-8
    shows "$target $mine"
    press m
    shows "$target\*$mine"
    press Enter 3
    shows 'touch_memory +watched.c'
    press m
    shows 'what was live when tracing stopped'
    look
    earlier=$(query 'p.native.until_seconds')
    press m
    shows 'since tracing began'
    sees "p.native | [.since_seconds > $earlier, .until_seconds, .allocs == .live_count]" '[true, null, true]'
    press q
    soon_sees 'p.native.until_seconds | type' '"number"'
}

@test "with no daemon it watches by itself, and shows bitmaps and JNI holders" {
    start env GRAPHICS=7 "$build/art/11-i386/run" wait references wait
    open_top LANG=C.UTF-8 --pid "$target"
    shows "$target launcher +32 .* 0\+ +0\+ .* ok"
    has 'no daemon'
    go
    shows ' 40\+ '
    press Enter 4
    shows '40 references, up 40 in the last minute'
    has 'com.example.App.hold +App.java'
    press s
    shows 'Saved ./flight'
    press q
    is_restored
    [[ ! -e state ]]
    cp flight-*.mtrace trace
    report
    expect p.jni.global 40
}

@test "it is right without terminfo, colour or UTF-8, with hostile names, and at any size" {
    own
    start "$PWD/32/$mine" renamed $'\e[2J\e]0;x\a\n%n日本\xff'
    open_top 'TERM=unheard-of NO_COLOR=1 LC_ALL=C' --pid "$target"
    shows "$target \\\\x1b\[2J.*~ +32 \.\.\.\. +0% .* ok +-$"
    has '^memtraced'
    [[ $(screen | LC_ALL=C grep -c '[^ -~]') == 0 && $(screen -e | grep -cE $'\e\[[0-9;]*[34][0-7]m') == 0 ]]
    [[ $(tmux display -p '#{pane_title}') != x ]]
    tmux resize-window -x 150 -y 30
    shows 'BITMAPS +JNI THREADS ANON SWAP'
    has '\\xe6\\x97\\xa5'
    for page in '' Enter 2 3 4 5 '?' Escape Enter; do
        press "$page"
        tmux resize-window -x 1 -y 1
        tmux resize-window -x 23 -y 5
    done
    tmux resize-window -x 50 -y 10
    shows 'PID NAME .*SPACE.* RISK LEFT$'
    press Down Up q
    shows 'status 0'
}

@test "wide characters keep the columns in line" {
    own
    start "$PWD/32/$mine" renamed '日本語のとても長い名前'
    open_top LANG=C.UTF-8 --pid "$target"
    shows '日本語.*… +32 .* ok +-$'
    [[ $(screen | sed -n 3p | LC_ALL=C.UTF-8 wc -L) == 80 ]]
}

@test "the terminal is restored after any signal, and while stopped" {
    own
    watch --name "$mine"
    for signal in INT TERM QUIT HUP SEGV ABRT; do
        open_top TERM=unheard-of
        kill "-$signal" "$(<pid)"
        is_restored
        tmux kill-server
    done
    open_top ''
    kill -TSTP "$(<pid)"
    shows '^before'
    kill -CONT "$(<pid)"
    shows 'q quit'
}

@test "it says when the daemon has gone, and goes on when it is back" {
    own
    start "32/$mine" rest
    watch --name "$mine"
    open_top ''
    shows "$target $mine"
    kill -KILL "$daemon"
    shows 'No figures: the daemon does not answer'
    lacks "$target"
    watch --name "$mine"
    shows "$target $mine"
}

@test "it plays a trace back, and ends on the figures of its report" {
    start "$w32/spaces" wait steady_leak
    attach --no-malloc --duration 2 --pid "$target"
    finish
    gzip -k trace
    "$memtraced" top --json trace.gz | jq -c . | cmp - <(query '.processes[].suspects = null')
    "$memtraced" top trace | grep -qE " 32 +$(query 'p.va | .used_bytes * 100 / .limit_bytes | floor')% .* spaces$"
    open_top '' trace
    shows 'spaces +32 .* [0-9]+s$'
    shows '2.[0-9] s of 2.[0-9] s'
    press Space Left Left Left Left Left Left Left Left Left Left
    shows 'PAUSED  (9.. ms|1.[0-2] s) of'
    press Enter 3
    shows 'steady_leak +spaces.c'
    head -c 1000 trace >short
    run -0 "$memtraced" top short
    [[ $output == *"cut short"* ]]
    run -1 "$memtraced" top report.json
}

@test "piped, it prints a plain table, with a dash for what is not measured" {
    own
    start "$PWD/32/$mine" renamed $'two words\e[m'
    for source in own daemon; do
        [[ $source == own ]] || watch --pid "$target"
        run -0 --separate-stderr "$memtraced" top --state-dir state --pid "$target"
        [[ ${#lines[@]} == 2 && ${lines[0]} =~ ^\ +PID\ BITS\ SPACE.*NAME$ ]]
        [[ $(tr -s ' ' <<<"${lines[1]}") =~ ^\ ?$target\ 32\ 0%\ [0-9.]+G\ 0\ -\ -\ -\ 1\ .*\ ok\ -\ two\ words\\x1b\[m$ ]]
    done
    # One that the daemon does not watch is shown all the same.
    "$memtraced" top --state-dir state --pid $$ 2>log | grep -q " $$ "
    grep -q 'does not watch' log
    run -1 "$memtraced" top --state-dir state --pid 4194304
}
