#!/usr/bin/env bats
# The release archives. The guests run the binaries out of them.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/../live/lib.bash"

@test "each archive has its checksum, one small static binary, the adb script and the licences" {
    (cd "$build/dist" && sha256sum --check SHA256SUMS) | grep -c OK | grep -qx 3
    for arch in arm64 arm x86_64; do
        tar -xzf "$build"/dist/memtraced-*-"$arch".tar.gz --strip-components 1
        cmp bin/memtraced "$build/dist/$arch/memtraced"
        (($(stat -c %s bin/memtraced) < 12 * 1024 * 1024))
        readelf --segments --wide bin/memtraced >segments
        run ! grep -E 'INTERP|DYNAMIC' segments
        [[ $(awk '/LOAD/ { print $NF }' segments | sort -u) == 0x10000 ]]
        [[ -x bin/memtraced-adb && -s share/doc/memtraced/LICENSE ]]
        grep -q 'Lesser General Public' share/doc/memtraced/licences/{libc6,libelf,LGPL-2.1}
    done
}

@test "the static binary reports and exports as the host's does" {
    for trace in "$BATS_TEST_DIRNAME"/../stored/*/*.trace; do
        cmp <("$memtraced" report --all "$trace") <("$build/dist/x86_64/memtraced" report --all "$trace")
        "$memtraced" export --format html -o host.html "$trace"
        "$build/dist/x86_64/memtraced" export --format html -o static.html "$trace"
        cmp host.html static.html
    done
}
