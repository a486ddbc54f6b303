#!/usr/bin/env bats
# Where BPF is not to be had, /proc still warns, and doctor says why the rest is missing.
# shellcheck disable=SC2016 # the guest expands its own scripts
# shellcheck source=tests/guest/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# steps_down FINDING: after leak_under_watch and doctor.
steps_down() {
    leak_was_foreseen
    expect '[p.va.cause, p.stacks]' '["mapping_leak", []]'
    grep -q "only what /proc shows is watched.*$1" daemon.log
    [[ $(finding doctor.json bpf) == "missing: $1"* ]]
}

# confined SCENARIO
confined() {
    guest "watch /64/surroundings $1 memtraced daemon --name watched
        leak_under_watch
        ! /64/surroundings $1 memtraced doctor --json >doctor.json"
}

@test "$GUEST: BPF is refused" {
    confined without_bpf
    steps_down 'the kernel refuses BPF'
}

@test "$GUEST: there is BPF but no ring buffer (a stand-in for Linux 5.4)" {
    confined without_ring
    steps_down 'this kernel has no BPF ring buffer'
}

@test "$GUEST: SELinux denies BPF" {
    guest 'mount -t selinuxfs selinuxfs /sys/fs/selinux
        dd if=/no-bpf.policy of=/sys/fs/selinux/load bs=1M
        trap "echo 0 >/sys/fs/selinux/enforce" EXIT
        echo 1 >/sys/fs/selinux/enforce
        watch memtraced daemon --name watched
        leak_under_watch
        if memtraced doctor --json >doctor.json; then exit 1; fi
        dmesg >dmesg'
    grep -q 'avc: *denied *{ map_create }.*memtraced' dmesg
    steps_down 'SELinux denies BPF'
    [[ $(finding doctor.json selinux) == *"setenforce 0" ]]
}

@test "$GUEST: an ARM app is said to run translated only on x86 (a stand-in)" {
    guest 'mkdir -p /system/lib/arm
        cp /64/libraries/tagging.so /system/lib/arm/libguest.so
        trap "rm -r /system" EXIT
        start env LD_PRELOAD=/system/lib/arm/libguest.so /64/spaces wait sawtooth
        memtraced doctor --json >doctor.json
        memtraced doctor --json --pid $target >process.json
        record app --no-malloc --duration 1 --pid $target'
    if [[ $GUEST == x86_64-* ]]; then
        [[ $(jq .translated process.json) == true && $(finding doctor.json translation) == limited:* ]]
        grep -q 'ARM code runs translated' app.log
    else
        [[ $(jq .translated process.json) == false && -z $(finding doctor.json translation) ]]
    fi
}
