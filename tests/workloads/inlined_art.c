/* A stand-in for a libart that was built with link-time optimization. It has the real names, and
 * holds inlined copies of the functions that memtraced probes. */
#include <stdint.h>

#include "workload.h"

#define INLINED [[gnu::always_inline]] static inline
#if __SIZEOF_POINTER__ == 8
#define SIZE_T "m"
#define JLONG "l"
#else
#define SIZE_T "j"
#define JLONG "x"
#endif
/* Declares a function under its mangled name, and begins its definition. */
#define MANGLED(symbol, declaration)   \
    FRAME declaration __asm__(symbol); \
    declaration

/* Makes a function longer than a hook's jump, and keeps its last call from becoming a jump. */
INLINED void do_work(const void *pointer)
{
    char buffer[64];

    keep(memset(keep(buffer), 0, opaque(sizeof(buffer))));
    keep((void *)pointer);
}

/* --- References. As in Android 12, DeleteGlobalRef is inlined into JNI<false> alone. */

INLINED void *add_reference(void *object)
{
    static uintptr_t last_handle;

    do_work(object);
    last_handle += 16;
    return keep((void *)last_handle);
}

INLINED void delete_reference(void *handle, const char *warning)
{
    if (!handle)
        return;
    do_work(handle);
    do_work(warning);
}

#define VM "_ZN3art9JavaVMExt"
#define OBJECT "EPNS_6ThreadENS_6ObjPtrINS_6mirror6ObjectEEE"
#define HANDLE "EPNS_6ThreadEP8_jobject"
#define RELEASE_JNI(name) "_ZN3art3JNIILb0EE" name "EP7_JNIEnvP8_jobject"
#define DEBUG_JNI(name) "_ZN3art3JNIILb1EE" name "EP7_JNIEnvP8_jobject"
#define GLOBAL_WARNING "JNI WARNING: DeleteGlobalRef("
#define WEAK_WARNING "JNI WARNING: DeleteWeakGlobalRef("

MANGLED(VM "12AddGlobalRef" OBJECT, void *add_global(void *, void *, void *object))
{
    return add_reference(object);
}

MANGLED(VM "16AddWeakGlobalRef" OBJECT, void *add_weak(void *, void *, void *object))
{
    return add_reference(object);
}

MANGLED(VM "15DeleteGlobalRef" HANDLE, void delete_global(void *, void *, void *handle))
{
    delete_reference(handle, GLOBAL_WARNING);
}

MANGLED(VM "19DeleteWeakGlobalRef" HANDLE, void delete_weak(void *, void *, void *handle))
{
    delete_reference(handle, WEAK_WARNING);
}

MANGLED(RELEASE_JNI("12NewGlobalRef"), void *jni_new_global(void *env, void *object))
{
    do_work(env);
    return keep(add_global(env, env, object));
}

MANGLED(RELEASE_JNI("15DeleteGlobalRef") ".llvm.123", void jni_delete_global(void *, void *handle))
{
    delete_reference(handle, GLOBAL_WARNING);
}

MANGLED(DEBUG_JNI("15DeleteGlobalRef"), void debug_jni_delete_global(void *env, void *handle))
{
    delete_global(env, env, handle);
}

MANGLED(RELEASE_JNI("16NewWeakGlobalRef"), void *jni_new_weak(void *, void *object))
{
    return add_reference(object);
}

MANGLED(DEBUG_JNI("16NewWeakGlobalRef"), void *debug_jni_new_weak(void *env, void *object))
{
    do_work(env);
    return keep(add_weak(env, env, object));
}

MANGLED(RELEASE_JNI("19DeleteWeakGlobalRef"), void jni_delete_weak(void *env, void *handle))
{
    delete_weak(env, env, handle);
}

/* A caller that memtraced does not know. */
FRAME void unload_class_loader(void *handle)
{
    delete_reference(handle, WEAK_WARNING);
}

/* Leaves 4 of 10 global references, and 3 of 6 weak ones. */
FRAME static void references(char **)
{
    for (uintptr_t i = 1; i <= 10; i++) {
        void *handle = jni_new_global(NULL, (void *)i);

        if (i <= 4)
            jni_delete_global(NULL, handle);
        else if (i <= 6)
            debug_jni_delete_global(NULL, handle);
    }
    jni_delete_global(NULL, NULL);
    for (uintptr_t i = 1; i <= 6; i++) {
        void *handle = i % 2 ? jni_new_weak(NULL, (void *)i) : debug_jni_new_weak(NULL, (void *)i);

        if (i <= 3)
            jni_delete_weak(NULL, handle);
    }
}

/* Also makes and deletes 5 weak references as ART does for itself, without JNI. */
static void internal_references(char **arguments)
{
    references(arguments);
    for (uintptr_t i = 1; i <= 5; i++)
        unload_class_loader(add_weak(NULL, NULL, (void *)i));
}

/* --- The heap. FinishGC, RegisterNativeFree and ThrowOutOfMemoryError are inlined. */

#define HEAP "_ZN3art2gc4Heap"
#define OOM_WARNING "Throwing OutOfMemoryError "

struct heap {
    char other_fields[256];
    volatile size_t limit, footprint, used;
};

MANGLED("_ZNK3art2gc4Heap14GetTotalMemoryEv", size_t get_total_memory(struct heap *heap))
{
    return opaque(heap->footprint) + opaque(heap->used);
}

MANGLED(HEAP "17SetIdealFootprintE" SIZE_T, size_t set_ideal_footprint(struct heap *heap))
{
    return opaque(heap->used) + opaque(heap->limit);
}

MANGLED(HEAP "8FinishGCEPNS_6ThreadENS0_9collector6GcTypeE",
        void finish_gc(struct heap *heap, void *, size_t type))
{
    do_work(heap);
    opaque(type);
}

MANGLED(HEAP "18GrowForUtilizationEPNS0_9collector16GarbageCollectorE" SIZE_T,
        void grow_for_utilization(struct heap *heap, void *, size_t))
{
    do_work(heap);
}

MANGLED(HEAP "22CollectGarbageInternalENS0_9collector6GcTypeENS0_7GcCauseEb",
        void collect_garbage(struct heap *heap))
{
    grow_for_utilization(heap, NULL, 0);
    do_work(heap);
}

MANGLED(HEAP "24RegisterNativeAllocationEP7_JNIEnv" SIZE_T,
        void register_allocation(void *, void *, size_t size))
{
    do_work((void *)size);
}

MANGLED(HEAP "18RegisterNativeFreeEP7_JNIEnv" SIZE_T,
        void register_free(void *, void *, size_t size))
{
    do_work((void *)size);
}

MANGLED("_ZN3artL34VMRuntime_registerNativeAllocationEP7_JNIEnvP8_jobject" JLONG,
        void java_register_allocation(void *env, void *, int64_t size))
{
    register_allocation(env, env, (size_t)size);
    do_work(env);
}

MANGLED("_ZN3artL28VMRuntime_registerNativeFreeEP7_JNIEnvP8_jobject" JLONG,
        void java_register_free(void *, void *, int64_t size))
{
    do_work((void *)(size_t)size);
}

MANGLED("_ZN3art6Thread21ThrowOutOfMemoryErrorEPKc", void throw_oom(void *, const char *message))
{
    do_work(message);
    do_work(OOM_WARNING);
}

MANGLED(HEAP "21ThrowOutOfMemoryErrorEPNS_6ThreadE" SIZE_T "NS0_13AllocatorTypeE",
        void throw_heap_oom(const char *message))
{
    do_work(message);
    do_work(OOM_WARNING);
}

/* --- Large objects. The thunk of Free holds a copy, as thunks of a real 32-bit libart do. */

#define SPACE "N3art2gc5space13FreeListSpace"
#define FREE SPACE "4FreeEPNS_6ThreadEPNS_6mirror6ObjectE"

MANGLED("_Z" SPACE "5AllocEPNS_6ThreadE" SIZE_T, void *allocate_large(void *, void *, size_t size))
{
    return add_reference((void *)size);
}

MANGLED("_Z" FREE, void free_large(void *, void *, void *object))
{
    do_work(object);
}

MANGLED("_ZThn28_" FREE, void free_large_thunk(void *, void *, void *object))
{
    do_work(object);
}

/* What a compiler makes of a virtual call whose callee it can guess. */
FRAME void sweep_speculatively(void (*method)(void *, void *, void *), void *object)
{
    if (method == free_large)
        do_work(object);
    else
        method(NULL, NULL, object);
}

/* Leaves 48 of 64 MiB used, 2,000 registered bytes, and one large object of 30,000 bytes. */
static void java_heap(char **)
{
    struct heap *heap = keep(calloc(1, sizeof(*heap)));

    heap->limit = 64 << 20;
    heap->used = 48 << 20;
    collect_garbage(heap);
    finish_gc(heap, NULL, 0);
    java_register_allocation(NULL, NULL, 3000);
    java_register_free(NULL, NULL, 1000);
    java_register_free(NULL, NULL, -1);
    free_large(NULL, NULL, allocate_large(NULL, NULL, 10000));
    free_large_thunk(NULL, NULL, allocate_large(NULL, NULL, 20000));
    allocate_large(NULL, NULL, 30000);
    throw_oom(NULL, keep(strdup("a message on the heap")));
}

/* --- Dex files. As in an updated ART 14, the constructor is not told the size. */

/* libc++'s std::string, in its long form. */
struct string {
    size_t capacity_and_flag, length;
    char *text;
};

MANGLED("_ZN3art7DexFileC2EPKhRKNSt3__112basic_stringIcEEj",
        void construct_dex_file(void *dex_file, const void *header, const struct string *location))
{
    do_work(dex_file);
    do_work(header);
    do_work(location);
}

MANGLED("_ZN3art7DexFileD2Ev", void destroy_dex_file(void *dex_file))
{
    do_work(dex_file);
}

MANGLED("_ZN3art13DexFileLoader10OpenCommonEv",
        void *open_dex_file(const char *path, uint32_t size))
{
    uint32_t *header = calloc(1, 0x70);
    struct string *location = malloc(sizeof(*location));
    void *dex_file = malloc(64);

    header[0x20 / sizeof(*header)] = size;
    *location = (struct string){65, strlen(path), strdup(path)};
    construct_dex_file(dex_file, header, location);
    return keep(dex_file);
}

static void dex_files(char **)
{
    open_dex_file("/data/app/com.example/base.apk", 12345);
    destroy_dex_file(open_dex_file("/data/app/com.example/closed.apk", 500));
}

WORKLOAD_MAIN(SCENARIO(references), SCENARIO(internal_references), SCENARIO(java_heap),
              SCENARIO(dex_files))
