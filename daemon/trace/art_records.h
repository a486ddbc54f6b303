/* The records about ART and bitmaps. Part of record.h. */
#pragma once

#include <stdint.h>

#define JNI_TABLE_SIZE 51200
#define JAVA_HEAP_FULL_PERCENT 80

/* What a risk record is about. */
enum subject {
    SUBJECT_ADDRESS_SPACE = 0,
    SUBJECT_JNI_GLOBAL = 1,
    SUBJECT_JNI_WEAK = 2,
    SUBJECT_JAVA_HEAP = 3,
    SUBJECT_MEMORY = 4, /* anonymous plus swapped */
    SUBJECT_BITMAPS = 5,
    SUBJECT_THREADS = 6,
    SUBJECT_DESCRIPTORS = 7,
    SUBJECT_COUNT,
};

/* What can be measured, each by probes of its own. */
enum measure {
    MEASURE_REFERENCES = 1 << 0,
    MEASURE_HEAP = 1 << 1,
    MEASURE_LARGE_OBJECTS = 1 << 2,
    MEASURE_REGISTERED_NATIVE = 1 << 3,
    MEASURE_OOM = 1 << 4,
    MEASURE_DEX = 1 << 5,
    MEASURE_ARRAYS = 1 << 6,          /* non-movable ones, which hold pixels up to Android 7 */
    MEASURE_JAVA_PIXELS = 1 << 7,     /* which of those arrays are pixels */
    MEASURE_SHARED_PIXELS = 1 << 8,   /* on Android 6 and 7 */
    MEASURE_NATIVE_BITMAPS = 1 << 9,  /* from Android 8 */
    MEASURE_BITMAP_RELEASE = 1 << 10, /* of those; up to Android 10 it is in another library */
    /* Instead of MEASURE_REFERENCES, where a call's result cannot be seen. Accounts then hold the
     * references that each stack has created, and none is ever removed. */
    MEASURE_GLOBAL_COUNT = 1 << 11,
    MEASURE_WEAK_COUNT = 1 << 12,
};

#define MEASURES_OF_REFERENCES (MEASURE_REFERENCES | MEASURE_GLOBAL_COUNT | MEASURE_WEAK_COUNT)

enum storage {
    STORAGE_UNKNOWN = 0, /* and so is the size */
    STORAGE_JAVA = 1,
    STORAGE_NATIVE = 2,
    STORAGE_SHARED = 3,
    STORAGE_HARDWARE = 4,
    STORAGE_COUNT,
};

enum oom_verdict {
    OOM_UNKNOWN = 0,
    OOM_HEAP_LIMIT = 1,
    OOM_ADDRESS_SPACE = 2,
    OOM_THREADS = 3,
    OOM_FILE_DESCRIPTORS = 4,
    OOM_VERDICT_COUNT,
};

/* Replaces the process's last one. `late` has the measures that began after the process did. */
struct runtime_record {
    uint64_t process, measured, late, registered_native, collections, assumes_pixels;
    uint64_t global_count, weak_count; /* with the measures of those names */
};

struct collection_record {
    uint64_t process, time, used, limit;
};

/* Items replace an earlier one of the same id, and last until a `gone` record names it. */

struct bitmap_record {
    uint64_t process, id, time, stack, thread, storage, bytes, width, height;
};

struct dex_record {
    uint64_t process, id, time, stack, thread, bytes;
}; /* its location */

struct oom_record {
    uint64_t process, id, time, stack, thread, verdict;
}; /* its message */

struct gone_record {
    uint64_t process, id;
};
