#include "hprof/roots.h"

const struct root_terms root_terms[ROOT_KIND_COUNT] = {
    [ROOT_STICKY_CLASS] = {0x05, 0, 0, "sticky_class", "system class"},
    [ROOT_THREAD_OBJECT] = {0x08, 0, 2, "thread_object", "running thread"},
    [ROOT_JNI_GLOBAL] = {0x01, 1, 0, "jni_global", "JNI global reference"},
    [ROOT_JAVA_FRAME] = {0x03, 0, 2, "java_frame", "local variable"},
    [ROOT_JNI_LOCAL] = {0x02, 0, 2, "jni_local", "JNI local reference"},
    [ROOT_NATIVE_STACK] = {0x04, 0, 1, "native_stack", "native stack"},
    [ROOT_THREAD_BLOCK] = {0x06, 0, 1, "thread_block", "thread block"},
    [ROOT_JNI_MONITOR] = {0x8e, 0, 2, "jni_monitor", "lock taken through JNI"},
    [ROOT_MONITOR] = {0x07, 0, 0, "monitor", "lock in use"},
    [ROOT_DEBUGGER] = {0x8b, 0, 0, "debugger", "debugger"},
    [ROOT_INTERNED_STRING] = {0x89, 0, 0, "interned_string", "interned string"},
    [ROOT_FINALIZING] = {0x8a, 0, 0, "finalizing", "finalizer"},
    [ROOT_REFERENCE_CLEANUP] = {0x8c, 0, 0, "reference_cleanup", "reference clean-up"},
    [ROOT_VM_INTERNAL] = {0x8d, 0, 0, "vm_internal", "internal to the runtime"},
    [ROOT_UNKNOWN] = {0xff, 0, 0, "unknown", "unknown"},
};

const struct root_terms *root_find_terms(uint8_t tag)
{
    for (int kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        if (root_terms[kind].tag == tag)
            return &root_terms[kind];
    }
    return nullptr;
}
