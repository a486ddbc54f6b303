#pragma once

#include <stdint.h>

/* An object that is a root in several ways is known by the first, which says most. */
enum root_kind {
    ROOT_STICKY_CLASS,
    ROOT_THREAD_OBJECT,
    ROOT_JNI_GLOBAL,
    ROOT_JAVA_FRAME,
    ROOT_JNI_LOCAL,
    ROOT_NATIVE_STACK,
    ROOT_THREAD_BLOCK,
    ROOT_JNI_MONITOR,
    ROOT_MONITOR,
    ROOT_DEBUGGER,
    ROOT_INTERNED_STRING,
    ROOT_FINALIZING,
    ROOT_REFERENCE_CLEANUP,
    ROOT_VM_INTERNAL,
    ROOT_UNKNOWN,
    ROOT_KIND_COUNT,
};

struct root_terms {
    uint8_t tag;
    /* After the object's id. The first number is a thread's serial number. */
    uint8_t ids, numbers;
    const char *key;
    const char *prose;
};

extern const struct root_terms root_terms[ROOT_KIND_COUNT];

/* The runtime keeps the objects of these for good. hprof-conv makes them all unknown ones. */
static inline bool root_is_internal(enum root_kind kind)
{
    return kind == ROOT_VM_INTERNAL || kind == ROOT_INTERNED_STRING || kind == ROOT_UNKNOWN;
}

/* NULL if `tag` starts no root's record. */
const struct root_terms *root_find_terms(uint8_t tag);
