#!/usr/bin/env bats
# Every form of debug information gives the names and lines that llvm-symbolizer gives.
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

symbolize=$build/tests/symbols/symbolize

# build_library COMPILER [FLAG...]: lib.so, from objects that keep their .dwo files beside them.
build_library() {
    local linker=()
    [[ $1 == gcc ]] || linker=(-fuse-ld=lld-22)
    rm -rf ./*.o ./*.dwo lib.so*
    cp -r "$BATS_TEST_DIRNAME/../symbols/library/." .
    "$@" -std=gnu++23 -O2 -fPIC -ffunction-sections -fno-exceptions -Iinclude -c first.cc second.cc
    "$@" "${linker[@]}" -Wno-unused-command-line-argument -O2 -shared -nostdlib -Wl,--gc-sections,--build-id \
        -o lib.so first.o second.o
}

# Drops what a report does not show: discriminators, a file without a line, and suffixes of clones.
normalize() {
    sed -E 's/ \(discriminator [0-9]+\)//; s/^.*:0$/??:0/; /:[0-9]+$/! s/\.(cold|isra|constprop|part|__part|llvm|lto_priv).*//' |
        c++filt --no-verbose
}

# ask_llvm [FILE]: writes every address of every function to `addresses`, and the answers to `expected`.
ask_llvm() {
    llvm-nm-22 --print-size --radix=d "${1:-lib.so}" |
        awk 'NF == 4 && $3 ~ /[tTW]/ { for (i = 0; i < $2; i++) printf "0x%x\n", $1 + i }' >addresses
    llvm-symbolizer-22 --obj="${1:-lib.so}" --no-demangle --addresses --output-style=GNU <addresses |
        normalize >expected
    # The reference itself must have seen an inlined function in the header.
    grep -A1 resize expected | grep -q 'include/pool.h:[1-9]'
}

# assert_same [FILE]
assert_same() {
    "$symbolize" "${1:-$PWD/lib.so}" <addresses >actual
    diff -U3 expected actual >difference || { head -n 24 difference && return 1; }
}

# check_form COMPILER [FLAG...]
check_form() {
    echo "$*"
    build_library "$@"
    ask_llvm
    assert_same
}

# check_package PACKAGER COMPILER [FLAG...]: first with .dwo files, and then with only their package.
check_package() {
    check_form "${@:2}" -gsplit-dwarf
    "$1" -e lib.so -o lib.so.dwp
    rm ./*.dwo
    assert_same
}

@test "GCC's DWARF 2 to 5, 64-bit DWARF, -g1, type units and LTO" {
    for flags in -gdwarf-2 -gdwarf-4 '-gdwarf-5 -gdwarf64' -g1 '-g3 -fdebug-types-section' \
        '-gdwarf-4 -fdebug-types-section' '-g -flto'; do
        # shellcheck disable=SC2086 # several flags
        check_form gcc $flags
    done
}

@test "clang's DWARF 4 and 5, 64-bit DWARF, line tables, type units and LTO" {
    for flags in -gdwarf-4 '-gdwarf-5 -gdwarf64' -gline-tables-only '-g -fdebug-types-section' \
        '-g -flto' '-g -flto=thin' '-g -fbasic-block-sections=all' '-g -fdebug-compilation-dir=.'; do
        # shellcheck disable=SC2086 # several flags
        check_form clang-22 $flags
    done
}

@test "the NDK's four targets" {
    for target in aarch64-linux-android24 armv7a-linux-androideabi24 i686-linux-android24 x86_64-linux-android24; do
        check_package llvm-dwp-22 clang-22 --target=$target -g
    done
    check_form clang-22 --target=armv7a-linux-androideabi24 -mthumb -gdwarf-4
}

@test "split DWARF, in .dwo files and in a package" {
    check_package dwp gcc -gdwarf-4
    # Neither packager can read GCC's DWARF 5.
    check_form gcc -gdwarf-5 -gsplit-dwarf
    check_form gcc -g -gsplit-dwarf -fdebug-types-section
    check_package llvm-dwp-22 clang-22 -gdwarf-4
    check_package llvm-dwp-22 clang-22 -gdwarf-4 -fsplit-dwarf-inlining
    check_package llvm-dwp-22 clang-22 -g -fdebug-types-section
    check_form clang-22 -g -gdwarf64 -gsplit-dwarf
    check_form clang-22 -g -gsplit-dwarf=single
    check_form clang-22 -g -gsplit-dwarf -flto=thin
}

@test "a skeleton has its lines without its .dwo file, and another build's or a FIFO is not used" {
    build_library clang-22 -g -gsplit-dwarf -Dround_up=other_name
    mv first.dwo other_build
    build_library clang-22 -g -gsplit-dwarf -fsplit-dwarf-inlining
    rm ./*.dwo
    ask_llvm
    mv other_build first.dwo
    mkfifo second.dwo
    assert_same
}

# llvm-symbolizer gets this wrong, so it is asked about the same code, built without the function.
@test "a function that the linker dropped lends no lines to the code at low addresses" {
    for compiler in gcc clang-22; do
        check_form $compiler -g
        build_library $compiler -g -DWITH_UNUSED_FUNCTION
        assert_same
    done
}

# The name may be that of any of them, but the lines must not be a mixture.
@test "functions that the linker folded into one have the lines of one of them" {
    for i in 1 2 3 4 5; do
        printf 'int f%d(volatile int *p) {\n*p = 1;\nreturn *p;\n}\n' $i
    done >folded.c
    clang-22 -g -O2 -fPIC -ffunction-sections -c folded.c
    for linker in ld.lld-22 ld.gold; do
        $linker --icf=all -shared -o lib.so folded.o
        llvm-nm-22 --print-size --radix=d lib.so |
            awk '$4 == "f1" { for (i = 0; i < $2; i++) printf "0x%x\n", $1 + i }' | "$symbolize" "$PWD/lib.so" >actual
        [[ $(grep -o '^f[1-5]$\|:[0-9]*$' actual | LC_ALL=C sort -u | xargs) == ':2 :3 f1' ]]
    done
}

@test "sections that are compressed with zlib or zstd" {
    check_form clang-22 -g
    for format in zlib zlib-gnu zstd; do
        objcopy --compress-debug-sections=$format lib.so $format.so
        run -1 cmp -s lib.so $format.so
        assert_same $format.so
    done
    check_form clang-22 -m32 -g -gsplit-dwarf -gz=zstd
}

@test "dwz, alone and with a supplementary file in either form" {
    check_form gcc -g
    dwz -o alone.so lib.so
    assert_same alone.so
    for form in '' --dwarf-5; do
        cp lib.so one.so
        cp lib.so two.so
        dwz $form -m common.debug one.so two.so
        assert_same "$PWD/one.so"
    done
}

@test "a debug link is followed if the build id matches, or without one the checksum" {
    check_form gcc -g
    mkdir .debug
    objcopy --remove-section .note.gnu.build-id lib.so without_id.so
    for name in lib without_id; do
        objcopy --only-keep-debug --compress-debug-sections $name.so .debug/$name.debug
        objcopy --strip-all --add-gnu-debuglink=.debug/$name.debug $name.so
        assert_same "$PWD/$name.so"
    done
    echo >>.debug/without_id.debug
    "$symbolize" "$PWD/without_id.so" <addresses >actual
    run -1 grep -q pool.h actual
}

@test "MiniDebugInfo in many blocks gives the names of the symbol table" {
    check_form clang-22 -g
    objcopy --strip-debug lib.so
    llvm-symbolizer-22 --obj=lib.so --no-demangle --addresses --output-style=GNU <addresses | normalize >expected
    objcopy --only-keep-debug lib.so mini
    xz --block-size=100 mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz lib.so
    assert_same
}

# record_stripped FLAG...: builds full.so from the plugin's source, and records a stripped copy.
record_stripped() {
    gcc -std=gnu23 -D_GNU_SOURCE -O2 -fPIC -shared -Wl,--build-id "$@" -o full.so "$sources/libraries/inlining.c"
    strip -o plugin.so full.so
    record -- "$w64/stacks" plugins ./plugin.so >/dev/null
    mkdir -p symbols/{libraries,others}
}

@test "--symbols finds a package anywhere in its directory" {
    record_stripped -gdwarf-4 -gsplit-dwarf
    dwp -e full.so -o symbols/others/plugin.so.dwp
    rm ./*.dwo
    mv full.so symbols/libraries
    report --symbols symbols
    expect 'of(2222).frames[:3]' '["inlined_allocate", "entry", "plugins"]'
}

@test "--symbols finds a supplementary file anywhere in its directory" {
    record_stripped -g
    cp full.so twin.so
    dwz -m common.debug full.so twin.so
    mv common.debug symbols/others/renamed
    mv full.so symbols/libraries
    report --symbols symbols
    expect 'of(2222).frames[:3]' '["inlined_allocate", "entry", "plugins"]'
}

# Method N is at 16 * N, and is 12 bytes long. The marker must be the first symbol, as it is in ART's.
write_odex() {
    {
        # shellcheck disable=SC2016 # the name begins with a dollar sign
        echo '.globl "$android.symtab.sorted"; "$android.symtab.sorted":'
        seq "$2" | awk '{ printf ".globl C.m%d; .type C.m%d, %%function; .org %d; C.m%d: .zero 12; .size C.m%d, 12\n",
            $1, $1, 16 * $1, $1, $1 }'
    } | as "--$1" -o mini
    xz --force --block-size=16384 mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$w64/libraries/red.so" app.odex
}

@test "a method is found in ART's sorted table without decompressing all of it" {
    for bits in 32 64; do
        write_odex $bits 50000
        # Damage to a block that no search below passes through.
        offset=$(xz --list --verbose --robot mini.xz | awk '$1 == "block" && $6 > 900000 { print $5 + 40; exit }')
        printf '\xff\xff\xff\xff' | dd of=mini.xz bs=1 seek="$offset" conv=notrunc status=none
        objcopy --update-section .gnu_debugdata=mini.xz app.odex
        printf '%x\n' $((16 * 30000)) $((16 * 30000 + 11)) $((16 * 30000 + 12)) $((16 * 50000 + 1)) $((16 * 50001)) |
            "$symbolize" app.odex >actual
        [[ $(awk 'NR % 3 == 2' actual | xargs) == 'C.m30000 C.m30000 ?? C.m50000 ??' ]]
    done
}
