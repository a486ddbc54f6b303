#!/usr/bin/env bats
# Probed functions that the compiler has inlined, on a stand-in for libart.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source=tests/live/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

heap_oom='_ZN3art2gc4Heap21ThrowOutOfMemoryError*'

# for_each_word_size CHECK: calls it with `original` set to each build of the stand-in.
for_each_word_size() {
    for original in {"$w64","$w32"}/inlined_art; do
        echo "on $original"
        "$1"
    done
}

# record_without_symbols SCENARIO PATTERN...: a copy in code that has no symbol is not detected.
record_without_symbols() {
    local patterns=("${@:2}")
    objcopy --wildcard "${patterns[@]/#/--strip-symbol=}" "$original" art
    record --no-malloc -- ./art "$1"
}

# expect_finding FUNCTION FINDING
expect_finding() {
    [[ $("$memtraced" doctor --json --libs art | jq -r ".libraries[0].functions[\"$1\"]") == "$2" ]]
}

expect_references() {
    expect 'p.jni' "{\"global\": 4, \"weak_global\": 3, \"lower_bound\": $1}"
    expect '[("jni_global", "jni_weak") as $kind | [held($kind; "references")] | total(.live_count)]' '[4, 3]'
}

@test "a reference function that is inlined into its JNI function is counted there" {
    check() {
        record_without_symbols references unload_class_loader
        expect_references false
    }
    for_each_word_size check
}

@test "inlined copies are found where the symbols are only in MiniDebugInfo" {
    objcopy --only-keep-debug "$w64/inlined_art" mini
    objcopy --strip-debug --strip-symbol unload_class_loader mini
    xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$w64/inlined_art" art
    record --no-malloc -- ./art references
    expect_references false
}

@test "with a deletion inlined into an unknown caller, ART's own references are left out" {
    check() {
        record --no-malloc -- "$original" internal_references
        expect_references true
    }
    for_each_word_size check
}

@test "references are counted where only their JNI functions have symbols" {
    original=$w64/inlined_art
    record_without_symbols references '_ZN3art9JavaVMExt12AddGlobalRef*' '_ZN3art9JavaVMExt15DeleteGlobalRef*' \
        '_ZN3art3JNIILb1EE15DeleteGlobalRef*'
    expect '[p.jni.global, p.jni.lower_bound]' '[6, true]'
}

@test "the heap, registered bytes and large objects are exact through a fallback, a wrapper and a thunk" {
    check() {
        record_without_symbols java_heap sweep_speculatively "$heap_oom"
        expect 'p.java | [.heap_used_bytes, .heap_limit_bytes, (.collections | length), .registered_native_bytes]' \
            "[$((48 << 20)), $((64 << 20)), 1, 2000]"
        expect '[.complete, p.java.large_object_bytes, p.java.out_of_memory[].message]' \
            '[true, 30000, "a message on the heap"]'
    }
    for_each_word_size check
}

@test "a copy that cannot be probed makes its measure not measured" {
    check() {
        record_without_symbols java_heap '_ZN3art2gc4Heap18GrowForUtilization*'
        expect 'p.java | [.heap_used_bytes, .large_object_bytes, .out_of_memory, .registered_native_bytes]' \
            '[null, null, null, 2000]'
        expect_finding Heap::FinishGC inlined
        expect_finding FreeListSpace::Free inlined
        expect_finding Thread::ThrowOutOfMemoryError inlined
    }
    for_each_word_size check
}

@test "a dex file's size is read from its header where the constructor is not told it" {
    constructor=_ZN3art7DexFileC2EPKhRKNSt3__112basic_stringIcEEj
    check() {
        for name in $constructor _ZN3art7DexFileC2EPKhRKNS_11DexLocationEj; do
            objcopy --redefine-sym "$constructor=$name" "$original" art
            record --no-malloc -- ./art dex_files
            expect '[.complete, (p.dex.files[] | .location, .bytes)]' '[true, "/data/app/com.example/base.apk", 12345]'
        done
    }
    for_each_word_size check
}

@test "doctor says which measures are lower bounds" {
    run -0 "$memtraced" doctor --libs "$w64/inlined_art"
    [[ $output == *'measured      jni_references (a lower bound'* ]]
    [[ $("$memtraced" doctor --json --libs "$w64/inlined_art" |
        jq -c '.libraries[0].lower_bounds | [.jni_references, .dex_files]') == '[true,false]' ]]
}

# build_library TARGET: `art`, from C++ on standard input.
build_library() {
    clang-22 --target="$1" -O2 -fPIC -fno-exceptions -fno-rtti -shared -nostdlib -fuse-ld=lld-22 -o art -x c++ -
}

@test "doctor names the inlined function of a 32-bit ARM library" {
    build_library armv7a-linux-androideabi24 <<'END'
void log(const char *);
namespace art {
struct Thread {
    void ThrowOutOfMemoryError(const char *);
    static void CreateNativeThread();
};
void Thread::ThrowOutOfMemoryError(const char *text) { log("Throwing OutOfMemoryError "); log(text); }
void Thread::CreateNativeThread() { Thread().ThrowOutOfMemoryError("pthread_create"); }
}
END
    expect_finding Thread::ThrowOutOfMemoryError inlined
}

@test "a constructor's use of a vtable is not taken for an inlined destructor" {
    for target in aarch64-linux-android24 x86_64-linux-android24; do
        build_library $target <<'END'
void release(void *);
namespace android {
struct [[gnu::visibility("hidden")]] Bitmap {
    Bitmap();
    [[gnu::visibility("default")]] virtual ~Bitmap();
    volatile long fields[8];
};
Bitmap::Bitmap() {
    for (auto &field : fields) field = 1;
}
Bitmap::~Bitmap() {
    for (auto &field : fields) field = 0;
    release(this);
}
}
END
        expect_finding Bitmap::~Bitmap probed
    done
}
