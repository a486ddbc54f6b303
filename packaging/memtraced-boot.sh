#!/system/bin/sh
# Starts the daemon when a rooted device boots. It goes in /data/adb/service.d, and the binary in
# the folder below, where only root can change it. A file `options` there has one argument a line.
# shellcheck shell=sh
home=${MEMTRACED_HOME:-/data/adb/memtraced}

set --
if [ -f "$home/options" ]; then
    carriage_return=$(printf '\r')
    while IFS= read -r argument || [ -n "$argument" ]; do
        argument=${argument%"$carriage_return"}
        [ -z "$argument" ] || set -- "$@" "$argument"
    done <"$home/options"
fi
# It is most needed just when memory is short.
echo -900 2>/dev/null >/proc/$$/oom_score_adj
exec "$home/memtraced" daemon --detach "$@" >"$home/boot.log" 2>&1
