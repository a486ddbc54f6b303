#!/usr/bin/env bats
# memtraced-adb and the real memtraced, against the stand-ins of tests/adb.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

checkout=$(realpath "$BATS_TEST_DIRNAME/../..")
app=com.example.gallery

# The script, as unpacked from a release. No memtraced runs on the host until `give_host_binary`.
unpack() {
    mkdir -p devices memtraced-1.0-{arm64,x86_64}/bin
    cp "$checkout/scripts/memtraced-adb" memtraced-1.0-arm64/bin
    install -m 644 "$memtraced" memtraced-1.0-x86_64/bin/memtraced
    script=$PWD/memtraced-1.0-arm64/bin/memtraced-adb
    export DEVICES=$PWD/devices PATH=$checkout/tests/adb:/usr/bin:/usr/sbin MEMTRACED_PATIENCE=10
    unset ANDROID_SERIAL MEMTRACED_DIST
}

give_host_binary() {
    chmod +x memtraced-1.0-x86_64/bin/memtraced
}

# plug_in SERIAL [SU]
plug_in() {
    [[ -d devices ]] || unpack
    "$checkout/tests/adb/boot" "$DEVICES/$1" 3>&- &
    started+=($!)
    eventually test -s "devices/$1/state"
    pgrep -P $! >"devices/$1/init"
    root=$DEVICES/$1/root
    echo "${2:-}" >"$root/settings/su"
}

# install_app PROGRAM ARGUMENTS
install_app() {
    cp "$1" "$root/apps/$app"
    echo "$2" >"$root/settings/arguments"
    mkfifo "$root/settings/input"
    exec {input}<>"$root/settings/input"
    ln -s "$root/settings/out" out
}

device() {
    "$script" "$@" 3>&-
}

# fails_with TEXT ARGUMENT...
fails_with() {
    run -1 device "${@:2}"
    [[ ${#lines[@]} == 1 && $output == "memtraced-adb: "*"$1"* ]]
}

# begin_recording ARGUMENT...: in a process group of its own, as from a shell's prompt.
begin_recording() {
    setsid env --default-signal "$script" record "$@" >text 2>log 3>&- &
    recorder=$!
    started+=("$recorder")
    eventually grep -q '^recording' log || { cat log && false; }
}

assert_properties_restored() {
    [[ -z $(cat "$root"/settings/wrap.*) && $(ls "$root/data/local/tmp/memtraced-adb") == memtraced ]]
}

list_sampled_processes() {
    local maps
    for maps in $(adb shell -T "su 0 grep -ls libmemtraced.so /proc/[0-9]*/maps" 3>&-); do
        adb shell -T "su 0 readlink ${maps%/*}/exe" 3>&-
    done | sed 's,.*/,,' | sort | xargs
}

# Once the app has been told to go on, and waits again.
step_app() {
    eventually is_ready "$1"
    go
    eventually is_ready $(($1 + 1))
}

@test "memtraced-adb: wrong usage exits with 2 before any device is touched" {
    unpack
    while read -r -a words; do
        run -2 device "${words[@]}"
        [[ ${#lines[@]} == 1 && $output == *--help ]]
    done <<'END'
frobnicate
record
record -d 5 com.example
va com.example --sample 4K
record com.example --sample 65M
record com.example -o
top --launch
stop com.example
pull --json
start --state-dir here
END
    [[ ! -e devices/calls ]]
}

@test "memtraced-adb: no device, several, one that is not ready and no root each get a sentence" {
    unpack
    fails_with "there is no device: plug one in" doctor
    plug_in one
    fails_with "gives no root" doctor
    echo denied >"$root/settings/su"
    fails_with "su refused" doctor
    touch "$root/settings/android-6"
    fails_with "Android 7" doctor
    for state in unauthorized:"allow USB debugging" offline:offline "no permissions:udev" recovery:recovery; do
        echo "${state%%:*}" >devices/one/state
        fails_with "${state#*:}" doctor
    done
    plug_in two aosp
    fails_with "choose one with -s SERIAL: one, two" doctor
    fails_with "there is no device 'three'" -s three doctor
    ANDROID_SERIAL=one device stop -s two
    ANDROID_SERIAL=two device stop

    touch "$root/apps/$app"
    # shellcheck source=packaging/memtraced.bash
    source "$checkout/packaging/memtraced.bash"
    COMP_WORDS=("$script" -s t) COMP_CWORD=2
    _memtraced "$script" t -s
    [[ ${COMPREPLY[*]} == two ]]
    COMP_WORDS=("$script" -s two va com) COMP_CWORD=4
    _memtraced "$script" com va
    [[ ${COMPREPLY[*]} == "$app" ]]
}

@test "memtraced-adb picks the binary by the kernel, and pushes it once" {
    plug_in one aosp
    for pair in aarch64:arm64 armv8l:arm64 armv7l:arm; do
        echo "${pair%:*}" >"$root/settings/machine"
        fails_with "needs memtraced for ${pair#*:}: run make dist" doctor
    done
    mkdir -p dist/arm
    head -c 100 "$memtraced" >dist/arm/memtraced
    MEMTRACED_DIST=dist fails_with "dist/arm/memtraced does not run" doctor
    echo i686 >"$root/settings/machine"
    ln -s memtraced-1.0-arm64/bin/memtraced-adb link
    script=./link
    rm devices/calls
    device doctor --json >report.json
    expect .can_record true
    run -2 device doctor --bogus
    [[ $(grep -c push devices/calls) == 1 ]]
}

@test "memtraced-adb gets root in each way, and arguments stay text" {
    plug_in one
    app="it's \"\$(>/settings/run)\" \`>/settings/run\`;&\\"
    app=${app//\//_}
    install_app "$w32/watched" rest
    touch "$root/settings/debuggable"
    for su in aosp magisk old-magisk ""; do
        echo "$su" >"$root/settings/su"
        device va "$app" --launch --json >report.json
        expect '[p.name, p.bits]' "$(jq -n --arg name "$app" '[$name, 32]')"
        [[ $su && ! -e $root/settings/adbd-is-root || ! $su && -e $root/settings/adbd-is-root ]]
    done
    [[ $(grep -c ^ready out) == 1 && -z $(find "$root" -name _settings_run) ]]
    fails_with "com.other is not running: start it, or add --launch" va com.other
    fails_with "com.other is not installed" va com.other --launch
}

@test "memtraced-adb hprof uses a mapping from here, and pulls the dump if asked" {
    plug_in one aosp
    install_app "$w64/watched" rest
    cp "$checkout/tests/fuzz/inputs/hprof/one-object" "$root/settings/dump"
    echo 'com.example.Screen -> a:' >mapping.txt
    device hprof "$app" --launch --class Screen --mapping mapping.txt --json -o kept >report.json
    expect '[.retained[] | [.class, .root]]' '[["com.example.Screen", "jni_global"]]'
    cmp kept "$root/settings/dump"
    [[ -z $(find "$root/data" -name '*.hprof') ]]
    echo leak:Screen >known
    device hprof "$app" --class Screen --mapping mapping.txt --base kept --suppressions known --json >report.json
    expect '[.suppressed.count, .growth.reachable_objects.change]' '[1, 0]'
    [[ -z $(find "$root/data" -name base.dump) ]]
}

@test "memtraced-adb record: Ctrl-C finishes the trace, which is pulled and made into a page" {
    plug_in one magisk
    install_app "$w64/counting" "leak_in_steps 7"
    give_host_binary
    begin_recording "$app" --launch -o "my trace"
    step_app 1
    kill -INT -- "-$recorder"
    wait "$recorder"
    mv "my trace" trace
    report
    expect '[.complete, p.name, p.native.live_bytes]' "[true, \"$app\", 700]"
    grep -q '700 B live in 7 blocks' text
    grep -q "$app" "my trace.html"
    [[ $(ls "$root/data/local/tmp/memtraced-adb") == memtraced ]]
    run -2 device record "$app" --duration soon
    fails_with "cannot write nowhere/trace" record "$app" -o nowhere/trace
}

@test "memtraced-adb record: a trace outlasts the cable, and the device can make its page" {
    plug_in one magisk
    install_app "$w64/counting" "leak_in_steps 7"
    begin_recording "$app" --launch -o app.mtrace
    adb unplug
    wait "$recorder" || [[ $? == 1 ]]
    grep -q 'the device is gone' log
    step_app 1
    echo device >devices/one/state
    device stop
    fails_with "an earlier app.mtrace is still on the device" record "$app" -o app.mtrace
    echo 'com.example.Gallery -> a.a:' >mapping.txt
    device pull -o pulled --mapping mapping.txt
    cp pulled/app.mtrace trace
    report
    expect '[.complete, p.native.live_bytes]' '[true, 700]'
    grep -q "$app" pulled/app.html
    fails_with "nothing to pull" pull
}

@test "memtraced-adb --sample checks that the library loaded, and always clears the property" {
    plug_in one aosp
    install_app "$w32/counting" "leak_in_steps 7"
    echo x86 >"$root/settings/abi"
    begin_recording "$app" --sample 1
    [[ -z $(<"$root/settings/wrap.$app") ]]
    grep -q apk_data_file "$root/settings/labels"
    step_app 1
    go
    wait "$recorder"
    cp "$app"-*.mtrace trace
    report
    expect '[p.bits, (via("leak") | total(.live_bytes))]' '[32, 700]'
    echo logwrapper >"$root/settings/wrap.$app"
    fails_with "is set already, by something else" top "$app" --sample 1
    [[ $(<"$root/settings/wrap.$app") == logwrapper ]]
    echo MEMTRACED_SAMPLE=1 >"$root/settings/wrap.$app"
    touch "$root/settings/selinux-denies"
    MEMTRACED_PATIENCE=0 fails_with "SELinux denied it: W app_process" record "$app" --sample 64M
    assert_properties_restored
}

@test "memtraced-adb --sample names only a cause for which there is evidence" {
    plug_in one aosp
    install_app "$w64/watched" rest
    export MEMTRACED_PATIENCE=0
    echo 'W other: avc: denied { read } for name="tmp" permissive=0' >"$root/settings/log"
    touch "$root/settings/link-fails"
    fails_with "did not load the sampler: F linker: CANNOT LINK" top "$app" --sample 1
    rm "$root/settings/link-fails"
    echo 'W app_process64: avc: denied { search } for name="tmp" permissive=1' >"$root/settings/log"
    run -1 device top "$app:idle" --sample 1
    [[ ${lines[-1]} == *"$app:idle has not started after 0 s"* ]]
    touch "$root/settings/persistent"
    MEMTRACED_PATIENCE=10 device va "$app" --launch >/dev/null
    fails_with "am force-stop does not end $app" top "$app" --sample 1
    mkdir -p "$root/data/app/lib/x86_64"
    touch "$root/data/app/lib/x86_64/wrap.sh" "$root/settings/app-is-debuggable"
    fails_with "/data/app/lib/x86_64/wrap.sh in place of our wrapper" top "$app" --sample 1
    assert_properties_restored
}

@test "memtraced-adb --sample wraps each process by its own name" {
    plug_in one aosp
    install_app "$w64/watched" rest
    cp "$w64/watched" "$root/apps/$app:remote"
    cp "$w64/watched" "$root/apps/$app:isolated"
    device record "$app:remote" --sample 1 --duration 0.1 -o trace
    [[ $(list_sampled_processes) == "$app:remote" ]]
    report
    expect p.name "\"$app:remote\""
    device top "$app" --sample 1 --once
    [[ $(list_sampled_processes) == "$app $app:remote" ]]
    assert_properties_restored
}

@test "memtraced-adb --sample truncates the property's name as Android 7's zygote does" {
    plug_in one aosp
    echo 25 >"$root/settings/ro.build.version.sdk"
    app=com.example.photo.gallery.pro
    install_app "$w64/watched" rest
    device top "$app" --sample 1 --once
    [[ $(list_sampled_processes) == "$app" && -e $root/settings/wrap.com.example.photo.gallery ]]
    cp "$w64/watched" "$root/apps/a.b"
    fails_with "before Android 8 no property can be named wrap.a.b:c" top a.b:c --sample 1
    assert_properties_restored
}

@test "memtraced-adb --sample restarts Android 12's framework once, if that is needed and allowed" {
    plug_in one aosp
    echo 31 >"$root/settings/ro.build.version.sdk"
    echo false >"$root/settings/dalvik.vm.force-java-zygote-fork-loop"
    install_app "$w64/watched" rest
    run -1 device top "$app" --sample 1 --once
    [[ $output == *"Add --restart-framework"* && $output != *Restarting* ]]
    run -0 device top "$app" --sample 1 --once --restart-framework
    [[ $output == *"Restarting Android's framework"* && $(list_sampled_processes) == "$app" ]]
    [[ $(<"$root/settings/dalvik.vm.force-java-zygote-fork-loop") == false ]]
    run -0 device top "$app" --sample 1 --once
    [[ $output != *Restarting* && $(list_sampled_processes) == "$app" ]]
    assert_properties_restored
}

@test "memtraced-adb --sample restores the properties after Ctrl-C, and when the cable is pulled" {
    start_waiting() {
        rm -f log
        setsid env --default-signal "$script" top "$app:idle" --sample 1 2>log 3>&- &
        started+=($!)
        eventually grep -q 'waiting up to' log
        grep -q LD_PRELOAD "$root/settings/wrap.$app:idle"
    }
    plug_in one magisk
    install_app "$w64/watched" rest
    start_waiting
    kill -INT -- "-$!"
    wait $! || [[ $? == 130 ]]
    assert_properties_restored
    echo aosp >"$root/settings/su"
    start_waiting
    adb unplug
    echo device >devices/one/state
    cp "$w64/watched" "$root/apps/$app:idle"
    adb shell -T "su 0 am start -n $app/.Main" 3>&-
    eventually assert_properties_restored
}

@test "memtraced-adb --launch starts the app's own launcher activity" {
    plug_in one aosp
    install_app "$w64/watched" rest
    launch_again() {
        adb shell -T "su 0 am force-stop $app" 3>&-
        device va "$app" --launch >/dev/null
    }
    printf 'LAUNCHER %s\n' leakcanary.internal.activity.LeakLauncherActivity ".Main\$Alias" .Other \
        >"$root/settings/activities"
    launch_again
    [[ $(<"$root/settings/intent") == *".MAIN -c android.intent.category.LAUNCHER "*"-n $app/.Main\$Alias" ]]
    echo 'LEANBACK_LAUNCHER .Television' >"$root/settings/activities"
    launch_again
    [[ $(<"$root/settings/intent") == *".LEANBACK_LAUNCHER "*"-n $app/.Television" ]]
    echo 'LAUNCHER .Missing' >"$root/settings/activities"
    run -1 launch_again
    [[ $output == *"cannot start $app/.Missing: Activity class {$app/.Missing} does not exist." ]]
    : >"$root/settings/activities"
    MEMTRACED_PATIENCE=0 run -1 launch_again
    [[ $output == *"has no launcher activity: start it yourself"*"has not started"* ]]
}

@test "memtraced-adb start: the daemon outlasts the cable and restarts of the app" {
    plug_in one aosp
    install_app "$w32/watched" old_leak
    give_host_binary
    ln -s "$root/data/local/tmp/memtraced" state
    has_flagged() { [[ $(jq -s 'map(select(.kind == "va").pid) | unique | length' state/alerts.jsonl) == "$1" ]]; }
    fails_with "no daemon is running" status
    device start "$app" --launch --warn-used 10
    adb unplug
    fails_with "there is no device" status
    eventually has_flagged 1
    echo device >devices/one/state
    adb shell -T "su 0 am force-stop $app; su 0 am start -n $app/.Main" 3>&-
    adb unplug
    eventually has_flagged 2
    echo device >devices/one/state
    run -0 device status
    [[ $output == *"is running as pid"*"$app"* ]]
    device stop
    run -1 device status
    device pull
    cmp state/alerts.jsonl memtraced-traces/alerts.jsonl
    for trace in state/*.mtrace; do
        cmp "$trace" "memtraced-traces/${trace##*/}"
        grep -q "$app" "memtraced-traces/$(basename "$trace" .mtrace).html"
    done
    run -0 device pull
    [[ $output != *wrote* ]]
}

@test "memtraced-adb gives top and record a terminal" {
    shows() { tmux -S socket capture-pane -p | grep -q "$1"; }
    plug_in one aosp
    install_app "$w64/counting" "leak_in_steps 7"
    tmux -S socket new-session -d -x 120 -y 100 \
        "'$script' top $app --launch && '$script' record $app -o trace; echo status \$?; sleep 20" 3>&-
    started+=("$(tmux -S socket display -p '#{pid}')")
    eventually shows "$app.* ok"
    tmux -S socket send-keys q
    eventually shows 'memtraced: .* nothing lost'
    tmux -S socket send-keys C-c
    eventually shows '^status 0'
    report
    expect .complete true
}
