# shellcheck shell=bash

# Prints the guest's next answer, or nothing if it dies first.
await_answer() {
    grep -am 1 '^answer' <>"$CONSOLE.out" 3>&- &
    local reader=$!
    while kill -0 "$reader"; do
        kill -0 "$GUEST_PID" || kill "$reader"
        sleep 0.05
    done 2>/dev/null
}

# Its clock counts instructions, so a busy host changes no timing inside it, and waiting costs nothing.
# Its second CPU stays offline: under that clock, two spend most of their turns waiting for each other.
run_qemu() {
    local machine
    case $GUEST in
    arm64-5.10) machine=(qemu-system-aarch64 -M virt -cpu cortex-a72) ;;
    arm64-mte) machine=(qemu-system-aarch64 -M 'virt,mte=on' -cpu 'max,pauth-impdef=on,sve=off,sme=off') ;;
    arm64-*) machine=(qemu-system-aarch64 -M virt -cpu 'max,pauth-impdef=on,sve=off,sme=off') ;;
    x86_64-*) machine=(qemu-system-x86_64 -cpu qemu64) ;;
    esac
    exec timeout 900 "${machine[@]}" -accel tcg -icount shift=0,sleep=off -smp 2 -m 1024 -nodefaults \
        -nic none -display none -no-reboot -serial "pipe:$CONSOLE" \
        -kernel "$BUILD/guest/$GUEST/vmlinuz" -initrd "$1" \
        -append 'console=ttyAMA0 console=ttyS0 loglevel=1 panic=-1 security=selinux cryptomgr.notests maxcpus=1'
}

# The same file system on this kernel, with mounts and process ids of its own. It needs root.
run_chroot() {
    local root=$BATS_SUITE_TMPDIR/root
    mkdir "$root"
    cpio --quiet --extract --directory "$root" <"$1"
    exec timeout --signal KILL 900 unshare --mount --pid --fork --kill-child chroot "$root" /init \
        <>"$CONSOLE.in" 1<>"$CONSOLE.out" 2>/dev/null
}

# Starts $GUEST, on the file system $INITRAMFS if that is set.
setup_suite() {
    local run=run_qemu
    [[ $GUEST != *-chroot ]] || run=run_chroot
    export CONSOLE=$BATS_SUITE_TMPDIR/console
    mkfifo "$CONSOLE".{in,out}
    "$run" "${INITRAMFS:-$BUILD/guest/${GUEST%%-*}.cpio}" 3>&- &
    export GUEST_PID=$!
    disown
    [[ $(await_answer) == 'answer ready'* ]] || { echo "$GUEST did not boot." >&2 && return 1; }
}

# timeout leads a process group, and unshare ignores SIGTERM.
teardown_suite() {
    kill -KILL -- "-$GUEST_PID"
}
