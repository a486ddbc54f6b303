# shellcheck shell=bash

# A live test that cannot run must fail, never pass by skipping.
setup_suite() {
    "${BUILD:-build}/memtraced" doctor >&2 || {
        echo "The live tests cannot run on this machine." >&2
        return 1
    }
}
