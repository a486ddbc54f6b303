#include "art/functions.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/containers.h"

#define VM "_ZN3art9JavaVMExt"
#define HEAP_CLASS "_ZN3art2gc4Heap"
#define SPACE "N3art2gc5space"
#define CLASS_LINKER "_ZN3art11ClassLinker"
/* From Android 11 the class is a template, with one instance for debuggable apps. */
#define JNI_FUNCTION(name) "_ZN3art3JNI*" name "EP7_JNIEnvP8_jobject"
#define STACK .has_stack = true
#define RESULT .has_result = true
#define OPTIONAL .is_optional = true
#define INDIRECT .call_kind = CALL_INDIRECT
#define BYTES(size) .peek = PEEK_BYTES, .peek_size = size
#define ROW(text, pattern, what, part, letters, ...) \
    {.name = text,                                   \
     .symbol = pattern,                              \
     .role = ROLE_##what,                            \
     .measure = MEASURE_##part,                      \
     .arguments = letters,                           \
     __VA_ARGS__}
#define RELATED_ROW(...) &(const struct runtime_function)ROW(__VA_ARGS__)
#define WRAPPER(...) .wrapper = RELATED_ROW(__VA_ARGS__, .is_wrapper = true)

/* A read that passes an object's end fails under MTE, so these are the sizes that are decoded. */
constexpr uint32_t PIXEL_REF_SIZE = 40;
constexpr uint32_t IMAGE_INFO_SIZE = 24;
constexpr uint32_t SK_BITMAP_SIZE = 64;
constexpr uint32_t DEX_FILE_SIZE_OFFSET = 0x20;

#define ADD_GLOBAL_SYMBOL VM "12AddGlobalRefE*"
#define ADD_WEAK_SYMBOL VM "16AddWeakGlobalRefE*"
#define NEW_GLOBAL_SYMBOL JNI_FUNCTION("12NewGlobalRef")
#define NEW_WEAK_SYMBOL JNI_FUNCTION("16NewWeakGlobalRef")
#define WEAK_ADDERS .minor_callers = {CLASS_LINKER "19RegisterClassLoaderE*"}
#define DELETE_ROW(text, method, what, part)                             \
    ROW("JavaVMExt::" text, VM method "E*", what, part, "--v", INDIRECT, \
        .literal = "JNI WARNING: " text "(",                             \
        WRAPPER("JNI::" text, JNI_FUNCTION(method), what, part, "-v", INDIRECT))
#define DELETE_GLOBAL_ROW(part) \
    DELETE_ROW("DeleteGlobalRef", "15DeleteGlobalRef", DELETE_GLOBAL, part)
#define DELETE_WEAK_ROW(part) \
    DELETE_ROW("DeleteWeakGlobalRef", "19DeleteWeakGlobalRef", DELETE_WEAK, part)

/* A call through a second base class goes to a thunk, which may hold a copy of the method. */
#define SPACE_ROW(text, method, what, part, letters, string, ...)                       \
    ROW(text, "_Z" SPACE method "E*", what, part, letters, INDIRECT, .literal = string, \
        WRAPPER(text, "_ZThn*_" SPACE method "E*", what, part, letters,                 \
                INDIRECT __VA_OPT__(, ) __VA_ARGS__),                                   \
        __VA_ARGS__)

/* The wrapper must take a jlong: the upper half of a register that holds a jint is undefined. */
#define NATIVE_SIZE_ROW(text, method, native_method, what)                                      \
    ROW("Heap::Register" text, HEAP_CLASS method "EP7_JNIEnv?", what, REGISTERED_NATIVE, "--v", \
        .callers = {"_ZN3artL" native_method "EP7_JNIEnvP8_jobjecti"},                          \
        WRAPPER("VMRuntime.register" text, "_ZN3artL" native_method "EP7_JNIEnvP8_jobject[lx]", \
                what, REGISTERED_NATIVE, "--v", .call_kind = CALL_FROM_JAVA))

/* The constructor has every dex file's location; the openers differ by version. */
#define DEX_OPEN_ROW(text, parameters, letters, string_kind, ...)                                \
    ROW("DexFile::DexFile" text, "_ZN3art7DexFileC2EPKh" parameters "*", DEX_OPEN, DEX, letters, \
        STACK, .peek = PEEK_##string_kind##_STRING,                                              \
        .callers = {"_ZN3art13DexFileLoader10OpenCommonE*", "_ZN3art15StandardDexFileC[12]E*"},  \
        .minor_callers = {"_ZN3art14CompactDexFileC[12]E*"}, __VA_ARGS__)

#define THROW_OOM_ROW                                                                            \
    ROW("Thread::ThrowOutOfMemoryError", "_ZN3art6Thread21ThrowOutOfMemoryErrorEPKc", THROW_OOM, \
        OOM, "-p", STACK, .peek = PEEK_TEXT, .literal = "Throwing OutOfMemoryError ",            \
        .callers = {HEAP_CLASS "21ThrowOutOfMemoryErrorE*",                                      \
                    "_ZN3art6Thread18CreateNativeThreadE*"})

/* createBitmap passes Java's constructor a BitmapWrapper, which begins with the Bitmap's address.
 * The constructor's signature tells which argument that is. */
#define NEW_OBJECT_ROW(signature, letters, ...)                                                   \
    ROW("bitmap::createBitmap", "_ZN7_JNIEnv9NewObjectEP7_jclassP10_jmethodIDz", BITMAP_CREATE,   \
        NATIVE_BITMAPS, letters, STACK, .peek = PEEK_INDIRECT_BYTES, .peek_size = PIXEL_REF_SIZE, \
        .literal = signature "[BLandroid/graphics/NinePatch", __VA_ARGS__)
static const struct runtime_function new_object_calls[] = {
    NEW_OBJECT_ROW("(JIIIZZ", "---p", .fallback = &new_object_calls[1]),
    NEW_OBJECT_ROW("(JIIIZ", "---p", .fallback = &new_object_calls[2]),
    NEW_OBJECT_ROW("(JJIIIZ", "----p"),
};

#define CREATE_BITMAP_ROW                                                                  \
    ROW("bitmap::createBitmap", "_ZN7android6bitmap12createBitmapEP7_JNIEnvPNS_6BitmapE*", \
        BITMAP_CREATE, NATIVE_BITMAPS, "-p", STACK, BYTES(PIXEL_REF_SIZE),                 \
        .callers = {"_ZL14Bitmap_creatorP*", "_ZL11Bitmap_copyP*", "_ZL8doDecodeP*",       \
                    "_ZL26ImageDecoder_nDecodeBitmapP*"},                                  \
        .literal = "*** Uncaught exception returned from Java call!",                      \
        .other_literal_users = {"_ZN11GraphicsJNI*", "_ZL12hasExceptionP*"},               \
        .inner_call = &new_object_calls[0])
#define DESTROY_BITMAP_ROW                                                                    \
    ROW("Bitmap::~Bitmap", "_ZN7android6BitmapD[012]Ev", BITMAP_DESTROY, BITMAP_RELEASE, "v", \
        INDIRECT)

/* A measure needs one function of each of its roles. Argument 0 of a method is `this`. */
const struct runtime_function runtime_functions[] = {
    ROW("JavaVMExt::AddGlobalRef", ADD_GLOBAL_SYMBOL, ADD_GLOBAL, REFERENCES, "", STACK, RESULT,
        WRAPPER("JNI::NewGlobalRef", NEW_GLOBAL_SYMBOL, ADD_GLOBAL, REFERENCES, "", STACK, RESULT)),
    ROW("JavaVMExt::AddWeakGlobalRef", ADD_WEAK_SYMBOL, ADD_WEAK, REFERENCES, "", STACK, RESULT,
        WEAK_ADDERS,
        WRAPPER("JNI::NewWeakGlobalRef", NEW_WEAK_SYMBOL, ADD_WEAK, REFERENCES, "", STACK, RESULT)),
    DELETE_GLOBAL_ROW(REFERENCES),
    DELETE_WEAK_ROW(REFERENCES),

    ROW("Heap::FinishGC", HEAP_CLASS "8FinishGCE*", COLLECTION_END, HEAP, "p-v", .peek = PEEK_BYTES,
        .callers = {HEAP_CLASS "22CollectGarbageInternalE*"},
        .fallback = RELATED_ROW("Heap::GrowForUtilization", HEAP_CLASS "18GrowForUtilizationE*",
                                COLLECTION_END, HEAP, "p", .peek = PEEK_BYTES,
                                .callers = {HEAP_CLASS "22CollectGarbageInternalE*"})),
    SPACE_ROW("LargeObjectMapSpace::Alloc", "19LargeObjectMapSpace5Alloc", LARGE_ALLOC,
              LARGE_OBJECTS, "--v", "Large object allocation failed: ", STACK, RESULT),
    SPACE_ROW("LargeObjectMapSpace::Free", "19LargeObjectMapSpace4Free", LARGE_FREE, LARGE_OBJECTS,
              "--v", "Attempted to free large object "),
    SPACE_ROW("FreeListSpace::Alloc", "13FreeListSpace5Alloc", LARGE_ALLOC, LARGE_OBJECTS, "--v",
              NULL, STACK, RESULT),
    SPACE_ROW("FreeListSpace::Free", "13FreeListSpace4Free", LARGE_FREE, LARGE_OBJECTS, "--v",
              NULL),
    NATIVE_SIZE_ROW("NativeAllocation", "24RegisterNativeAllocation",
                    "34VMRuntime_registerNativeAllocation", REGISTER_NATIVE),
    NATIVE_SIZE_ROW("NativeFree", "18RegisterNativeFree", "28VMRuntime_registerNativeFree",
                    UNREGISTER_NATIVE),
    THROW_OOM_ROW,

    DEX_OPEN_ROW(" (9 to 13)", "?S2_?RKNSt7__cxx11", "v-v--p", GNU),
    DEX_OPEN_ROW(" (9 to 13, libc++)", "?S2_?RKNSt3__1", "v-v--p", LIBCXX),
    DEX_OPEN_ROW("", "?RKNSt7__cxx11", "v-vp", GNU),
    DEX_OPEN_ROW(" (libc++)", "?RKNSt3__1", "v-vp", LIBCXX),
    /* Since October 2023 only the header has the size. A DexLocation holds only a string. */
    DEX_OPEN_ROW(" (updated 14 on)", "RKNSt7__cxx11", "vnp", GNU,
                 .size_offset = DEX_FILE_SIZE_OFFSET),
    DEX_OPEN_ROW(" (updated 14 on, libc++)", "RKNSt3__1", "vnp", LIBCXX,
                 .size_offset = DEX_FILE_SIZE_OFFSET),
    DEX_OPEN_ROW(" (17 on, libc++)", "RKNS_11DexLocationE", "vnp", LIBCXX,
                 .size_offset = DEX_FILE_SIZE_OFFSET),
    ROW("DexFile::~DexFile", "_ZN3art7DexFileD[012]Ev", DEX_CLOSE, DEX, "v", INDIRECT),
    ROW("StandardDexFile::~StandardDexFile", "_ZN3art15StandardDexFileD[012]Ev", DEX_CLOSE, DEX,
        "v", INDIRECT),
    ROW("CompactDexFile::~CompactDexFile", "_ZN3art14CompactDexFileD[012]Ev", DEX_CLOSE, DEX, "v",
        INDIRECT),

    ROW("VMRuntime.newNonMovableArray", "_ZN3artL28VMRuntime_newNonMovableArrayE*", NEW_ARRAY,
        ARRAYS, "---v", STACK, .call_kind = CALL_FROM_JAVA),
    SPACE_ROW("DlMallocSpace::Alloc", "13DlMallocSpace5Alloc", PINNED_ALLOC, ARRAYS, "--v", NULL,
              STACK, RESULT),
    SPACE_ROW("DlMallocSpace::Free", "13DlMallocSpace4Free", PINNED_FREE, ARRAYS, "--v", NULL,
              OPTIONAL),
    SPACE_ROW("DlMallocSpace::FreeList", "13DlMallocSpace8FreeList", PINNED_FREE_LIST, ARRAYS,
              "--np", NULL, .peek = PEEK_POINTERS),

    ROW("GraphicsJNI::allocateJavaPixelRef",
        "_ZN11GraphicsJNI20allocateJavaPixelRefEP7_JNIEnvP8SkBitmap*", JAVA_PIXELS, JAVA_PIXELS,
        "-p", STACK, BYTES(SK_BITMAP_SIZE),
        .callers = {"_ZN18JavaPixelAllocator13allocPixelRefE*", "_ZL14Bitmap_creatorP*"}),
    ROW("GraphicsJNI::allocateAshmemPixelRef",
        "_ZN11GraphicsJNI22allocateAshmemPixelRefEP7_JNIEnvP8SkBitmap*", SHARED_PIXELS,
        SHARED_PIXELS, "-p", STACK, RESULT, BYTES(SK_BITMAP_SIZE)),
    ROW("GraphicsJNI::mapAshmemPixelRef",
        "_ZN11GraphicsJNI17mapAshmemPixelRefEP7_JNIEnvP8SkBitmap*", SHARED_PIXELS, SHARED_PIXELS,
        "-p", STACK, RESULT, BYTES(SK_BITMAP_SIZE)),
    ROW("Bitmap::doFreePixels", "_ZN7android6Bitmap12doFreePixelsEv", FREE_PIXELS, SHARED_PIXELS,
        "v", .callers = {"_ZN7android6Bitmap10freePixelsEv", "_ZN7android6BitmapD2Ev"}),

    CREATE_BITMAP_ROW,
    DESTROY_BITMAP_ROW,
    ROW("Bitmap::reconfigure", "_ZN7android6Bitmap11reconfigureERK11SkImageInfo?",
        BITMAP_RECONFIGURE, BITMAP_RELEASE, "vpv", BYTES(IMAGE_INFO_SIZE), OPTIONAL),
};
const size_t runtime_function_count = COUNT_OF(runtime_functions);

/* JNI's functions cannot stand in for the additions here: without their results, a call that makes
 * no reference would be counted. */
const struct runtime_function breakpoint_functions[] = {
    THROW_OOM_ROW,
    DESTROY_BITMAP_ROW,
    CREATE_BITMAP_ROW,
    DELETE_GLOBAL_ROW(GLOBAL_COUNT),
    ROW("JavaVMExt::AddGlobalRef", ADD_GLOBAL_SYMBOL, ADD_GLOBAL, GLOBAL_COUNT, "--v", STACK,
        .callers = {NEW_GLOBAL_SYMBOL}),
    DELETE_WEAK_ROW(WEAK_COUNT),
    ROW("JavaVMExt::AddWeakGlobalRef", ADD_WEAK_SYMBOL, ADD_WEAK, WEAK_COUNT, "--v", STACK,
        .callers = {NEW_WEAK_SYMBOL}, WEAK_ADDERS),
};

const size_t breakpoint_function_count = COUNT_OF(breakpoint_functions);

static bool has_matching_name(const struct elf_symbol *symbol, const char *pattern)
{
    char stem[PATH_MAX];

    /* A clone may take other arguments, and a cold part is no entry. */
    if ((strchr(symbol->name, '.') && !strstr(symbol->name, ".llvm.") &&
         !strstr(symbol->name, ".__uniq.")) ||
        strstr(symbol->name, ".cold"))
        return false;
    snprintf(stem, sizeof(stem), "%.*s", (int)symbol_stem_length(symbol->name), symbol->name);
    return !fnmatch(pattern, stem, 0);
}

const struct elf_symbol **runtime_symbols_find(const struct elf_symbols *symbols,
                                               const char *pattern)
{
    size_t prefix_length = strcspn(pattern, "*?[");
    const struct elf_symbol **matches = NULL;

    array_for_each (symbol, symbols->list) {
        if (!strncmp(symbol->name, pattern, prefix_length) && has_matching_name(symbol, pattern))
            arrput(matches, symbol);
    }
    return matches;
}

uint32_t runtime_peek_size(const struct runtime_function *function)
{
    return function->peek >= PEEK_TEXT ? PEEK_TEXT_SIZE : function->peek_size;
}
