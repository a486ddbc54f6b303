#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

commands() {
    "$memtraced" --help | awk '/^  [a-z]/ { print $1 }'
}

@test "wrong usage exits with 2 and one line" {
    while read -r -a words; do
        run -2 "$memtraced" "${words[@]}"
        [[ ${#lines[@]} == 1 && $output == *--help ]]
    done <<'END'
frobnicate
record
record -o
record -o trace
record --pid 1
record -o trace --pid abc
record -o trace --pid 1 -- true
record -o trace --duration -1 -- true
record -o trace --ring-size 3M -- true
record --bogus
report
report trace --at soon
doctor now
va
va --pid one maps
va maps --warn-used 120
END
}

@test "each command has help, and the man page has each of its options" {
    for command in $(commands); do
        "$memtraced" "$command" --help >help
        grep -oE -- '--[a-z-]+' help | while read -r option; do
            grep -qF -- "${option//-/\\-}" "$BATS_TEST_DIRNAME/../../docs/memtraced.1"
        done
    done
}

# The options in a command's help, each with the name of its value.
options_of() {
    # shellcheck source=packaging/memtraced.bash
    source "$BATS_TEST_DIRNAME/../../packaging/memtraced.bash"
    "$memtraced" "$1" --help | _memtraced_options | grep -e ^--
}

@test "an option is spelt alike everywhere, and a wrong value gets a sentence that names it" {
    for command in $(commands); do
        "$memtraced" "$command" --help | tee -a helps | grep -q "^usage: memtraced $command"
        options_of "$command" | while read -r option value; do
            [[ $option == --output ]] || echo "$option $value" >>spellings
            [[ $value && $value != *FILE && $value != @(DIR|OUT|GLOB|TEXT|NAME) ]] || continue
            status=0 && "$memtraced" "$command" "$option" '?' 2>message || status=$?
            [[ $status == 2 && $(<message) == "memtraced: $option takes "*", not '?'; see memtraced $command --help" ]]
        done
    done
    [[ -z $(sort -u spellings | cut -d ' ' -f 1 | uniq -d) && $(wc -L <helps) -le 100 ]]
    cp "/proc/$$/maps" .
    cmp <("$memtraced" va maps --warn-gap 999999GiB) <("$memtraced" va maps --warn-gap 999999G)
}

# offers WORD...: what is offered for the last one, on one line.
offers() {
    bash -c 'source "$0" && COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) &&
        _memtraced "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"' \
        "$BATS_TEST_DIRNAME/../../packaging/memtraced.bash" "$@"
}

@test "bash completes each command, each option in the source, and their values" {
    [[ $(offers "$memtraced" "") == "$(commands | xargs)" ]]
    for command in $(commands); do
        offers "$memtraced" "$command" -- | tr " " "\n"
    done | sort -u >offered
    grep -ohP '\{"\K[a-z-]+(?=", (no|required)_argument)' "$BATS_TEST_DIRNAME"/../../daemon/cli/* |
        sed 's/^/--/' | sort -u | diff - offered
    mkdir folder
    touch file
    [[ $(offers "$memtraced" record --no) == --no-malloc ]]
    [[ $(offers "$memtraced" report --kind jni) == "jni_global jni_weak" ]]
    [[ $(offers "$memtraced" export --format = "") == "html perfetto pprof folded csv" ]]
    [[ $(offers "$memtraced" report --at "") == peak && $(offers "$memtraced" report --json fil) == file ]]
    [[ $(offers "$memtraced" report --symbols f) == folder && -z $(offers "$memtraced" top -d "") ]]
    [[ " $(offers "$memtraced" va -p $$) " == *" $$ "* && $(offers "$memtraced" record -- sqlite) == sqlite3* ]]

    ln -s "$memtraced" "$BATS_TEST_DIRNAME/../../scripts/memtraced-adb" .
    [[ $(offers ./memtraced-adb -s top st) == "start status stop" ]]
    [[ $(offers ./memtraced-adb start --la) == --launch && $(offers ./memtraced-adb start --au) == --auto-trace ]]
}

@test "a missing process gets one sentence" {
    run -1 "$memtraced" record -o trace --pid 4194000
    [[ $output == "memtraced: no process has pid 4194000" ]]
    run -1 "$memtraced" record -o trace --name "nothing$$"
    [[ $output == "memtraced: no process has a name that matches 'nothing$$'" ]]
}

@test "missing privilege gets one sentence" {
    run -1 as_nobody record -o trace -- true
    [[ ${#lines[@]} == 1 && $output == *"needs root"* ]]
}

@test "doctor says what is allowed, and how to mend what is not" {
    "$memtraced" doctor --json >report.json
    expect '[.can_record, (.checks | length > 5)]' '[true, true]'
    MEMTRACED_WITHOUT=links "$memtraced" doctor | grep -q 'limited.*Linux 6.10'
    run -1 as_nobody doctor
    [[ $output == *"missing"*"run it with sudo"* ]]
}

@test "the report gives totals, then the largest holders first" {
    record -- "$w64/counting" every_function
    "$memtraced" report --top 2 trace >text
    grep -q '1023.0 KiB live in 10 blocks' text
    grep -A 1 ' 1\. 512.0 KiB (50%)' text | grep -qE '^ +every_function +counting.c:[0-9]+$'
    grep -q 'and 255.0 KiB in 8 more stacks' text
}

@test "the demo finds its leak" {
    record -- "$build/examples/gallery"
    expect 'first(native) | [.live_bytes, .frames]' \
        '[65536000, ["decode_pixels", "load_thumbnail", "scroll_to", "main"]]'
}

@test "a report that cannot be written fails" {
    record -- "$w64/counting" leak 1
    run -1 sh -c '"$0" report trace >/dev/full' "$memtraced"
}

@test "a terminal gets a live status line, which goes away again" {
    screen() { tmux -S socket capture-pane -p; }
    shows() { screen | grep -q "$1"; }
    tmux -S socket new-session -d -x 80 -y 10 \
        "'$memtraced' record -o trace -- sh -c 'seq 20; \"$w64/counting\" drip 200; seq 101 120'
        seq 201 204; sleep 20" 3>&-
    started+=("$(tmux -S socket display -p '#{pid}')")
    eventually shows 'memtraced: .* KiB live, .* nothing lost'
    screen | tail -n 1 | grep -q '^memtraced:'
    eventually shows '^20$'
    eventually shows '^204$'
    run -1 shows '^memtraced:'
    [[ $(screen | sed -n 9p) == 204 ]]
}

@test "make install gives a memtraced that runs outside the checkout" {
    make -s -C "$BATS_TEST_DIRNAME/../.." install BUILD="${BUILD:-build}" DESTDIR="$PWD/root"
    memtraced=$PWD/root/usr/local/bin/memtraced record -- "$w64/counting" leak 1
    expect p.native.live_bytes 100
    man --warnings -l root/usr/local/share/man/man1/memtraced.1 2>warnings | grep -q record
    [[ ! -s warnings ]]
}

@test "make refuses an older compiler in one sentence, before it builds anything" {
    run -2 env -u MAKEFLAGS make --no-print-directory -C "$BATS_TEST_DIRNAME/../.." CC=gcc-12 BUILD="$PWD/old"
    [[ ${#lines[@]} == 1 && $output == *'needs GCC 16 or later, which "gcc-12" is not'* && ! -e old ]]
    run -0 env -u MAKEFLAGS make -C "$BATS_TEST_DIRNAME/../.." CC=gcc-12 BUILD="$PWD/old" android-test
    [[ $output == *'android-test: skipped'* ]]
}
