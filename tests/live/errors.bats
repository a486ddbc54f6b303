#!/usr/bin/env bats
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

# Runs CHECK ALLOCATOR PROGRAMS for each of these.
with_glibc() { "$1" "" "$w64" && "$1" "" "$w32"; }
with_scudo() { "$1" "$scudo64" "$w64" && "$1" "$scudo32" "$w32"; }

# error_is KIND PATTERN
error_is() {
    expect "[p.errors[] | [.kind, (.message | if test(\"$2\") then true else . end)]]" \
        "[[\"$1\", true]]"
}

shows_three_stacks() {
    record_crash "$1" "$2/errors" double_free &&
        expect '[p.errors[] | [.kind, .block_bytes, .frames[0], .first_freed.frames[0],
            .allocated.frames[0]]]' '[["double_free", 48, "second_owner", "first_owner", "make_block"]]'
}

@test "a double free shows the offender, the first free and the allocation" {
    with_glibc shows_three_stacks
    expect p.signal 6
    "$memtraced" report trace | grep -A 12 'HEAP ERROR: double free' | grep -q first_owner
    with_scudo shows_three_stacks
    error_is double_free "chunk state is available"
}

@test "Scudo's header is decoded at both word sizes: a quarantined chunk" {
    export SCUDO_OPTIONS=quarantine_size_kb=256:thread_local_quarantine_size_kb=64:quarantine_max_chunk_size=2048
    check() { shows_three_stacks "$@" && error_is double_free "chunk state is quarantined"; }
    with_scudo check
}

@test "the old Scudo, which exits instead of aborting, is decoded too" {
    shows_three_stacks "$runtimes/libclang_rt.scudo-x86_64.so" "$w64"
    error_is double_free "chunk state is (available|quarantined)"
    record_with "$runtimes/libclang_rt.scudo-x86_64.so" "$w64/operators" forms
    expect p.errors '[]'
}

@test "a double free of a block from before attaching has no allocation stack" {
    start "$w64/errors" double_free wait
    attach --pid "$target"
    finish
    expect 'p.errors[] | [.kind, .first_freed.frames[0], .allocated]' \
        '["double_free", "first_owner", null]'
}

@test "a realloc of a freed block is a double free" {
    record_crash "$scudo64" "$w64/errors" realloc_after_free
    error_is double_free "^realloc was given"
}

@test "a double delete is found through either operator delete" {
    for allocator in "" "$scudo64"; do
        record_crash "$allocator" "$w64/operators" double_delete
        expect 'p.errors[] | [.kind, .frames[0]]' '["double_free", "double_delete(char**)"]'
    done
}

@test "a pointer into a block is an invalid free, with the block's stack" {
    check() {
        record_crash "$1" "$2/errors" interior 32 &&
            error_is invalid_free "32 bytes into a live block" &&
            expect 'p.errors[0].allocated.frames[0]' '"make_block"'
    }
    with_glibc check
    with_scudo check
}

@test "a misaligned pointer is named" {
    check() { record_crash "$1" "$2/errors" interior 1 && error_is invalid_free "misaligned pointer"; }
    with_scudo check
}

@test "a stack address, or one that is not mapped, is an invalid free" {
    check() {
        record_crash "$1" "$2/errors" stack_address && error_is invalid_free "not a live block" &&
            record_crash "$1" "$2/errors" unmapped && error_is invalid_free "not a live block"
    }
    with_glibc check
    with_scudo check
}

@test "an overwritten header is corruption, not a bad pointer" {
    check() { record_crash "$1" "$2/errors" overwritten_header && error_is heap_corruption overwritten; }
    with_glibc check
    with_scudo check
}

@test "Scudo's origin and size mismatches are named" {
    export SCUDO_OPTIONS=dealloc_type_mismatch=1
    check() {
        record_crash "$1" "$2/operators" wrong_release &&
            error_is mismatched_free "came from new.. .origin mismatch" &&
            record_crash "$1" "$2/operators" wrong_size &&
            error_is mismatched_free "40 bytes, but told 400"
    }
    with_scudo check
}

@test "a request that Scudo aborts on is a failure with its reason" {
    SCUDO_OPTIONS=may_return_null=0 record_crash "$scudo64" "$w64/counting" failures
    expect '[p.errors, [p.failures[].reason]]' '[[], ["too_big"]]'
}

@test "an abort after a sound free is no heap error" {
    start "$w64/errors" innocent_abort
    attach --pid "$target"
    finish
    expect p.errors '[]'
}

@test "SIGABRT from outside, landing in free, is no heap error" {
    for _ in 1 2 3; do
        start "$w64/counting" wait churn 1000000000
        attach --pid "$target"
        go
        sleep 0.05
        kill -ABRT "$target"
        wait "$recorder"
        report
        expect '[p.errors, p.native.allocs > 0]' '[[], true]'
    done
}
