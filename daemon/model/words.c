#include "model/words.h"

#include "base/text.h"

const struct term kind_terms[KIND_COUNT] = {
    [KIND_NATIVE] = {"native", "block", "Native heap"},
    [KIND_MMAP] = {"mmap", "mapping", "Address space"},
    [KIND_JNI_GLOBAL] = {"jni_global", "reference", "JNI global references"},
    [KIND_JNI_WEAK] = {"jni_weak", "reference", "JNI weak global references"},
    [KIND_JAVA_LARGE] = {"java_large", "object", "Large Java objects"},
    [KIND_BITMAP] = {"bitmap", "bitmap", "Bitmaps"},
};

const struct term failure_terms[FAILURE_REASON_COUNT] = {
    [FAILURE_OUT_OF_MEMORY] = {"out_of_memory", "out of memory", NULL},
    [FAILURE_OVERFLOW] = {"overflow", "count times size overflows", NULL},
    [FAILURE_ALIGNMENT] = {"bad_alignment", "bad alignment", NULL},
    [FAILURE_TOO_BIG] = {"too_big", "too big for any heap", NULL},
};

const struct term heap_error_terms[HEAP_ERROR_KIND_COUNT] = {
    [HEAP_ERROR_DOUBLE_FREE] = {"double_free", "double free", NULL},
    [HEAP_ERROR_INVALID_FREE] = {"invalid_free", "invalid free", NULL},
    [HEAP_ERROR_MISMATCHED_FREE] = {"mismatched_free", "mismatched free", NULL},
    [HEAP_ERROR_CORRUPTION] = {"heap_corruption", "heap corruption", NULL},
};

const struct term ending_terms[ENDING_COUNT] = {
    [ENDING_NONE] = {"running", "still running", NULL},
    [ENDING_EXIT] = {"exited", "exited with status", NULL},
    [ENDING_SIGNAL] = {"killed", "killed by signal", NULL},
    [ENDING_EXEC] = {"replaced", "replaced by exec", NULL},
    [ENDING_UNKNOWN] = {"ended", "ended", NULL},
};

const struct term region_terms[REGION_COUNT] = {
    [REGION_OTHER] = {"other", "Other", NULL},
    [REGION_JAVA_HEAP] = {"java_heap", "Java heap", NULL},
    [REGION_NATIVE_HEAP] = {"native_heap", "Native heap", NULL},
    [REGION_THREAD_STACKS] = {"thread_stacks", "Thread stacks", NULL},
    [REGION_ART_METADATA] = {"art_metadata", "ART's class metadata and tables", NULL},
    [REGION_JIT_CACHE] = {"jit_cache", "JIT cache", NULL},
    [REGION_CODE] = {"code", "Code", NULL},
    [REGION_BITMAPS] = {"bitmaps", "Bitmaps in shared memory", NULL},
    [REGION_ASHMEM] = {"ashmem", "Other ashmem and memfd", NULL},
    [REGION_GRAPHICS] = {"graphics", "Graphics", NULL},
    [REGION_WEBVIEW] = {"webview", "WebView reservation", NULL},
};

const struct term risk_terms[RISK_COUNT] = {
    [RISK_OK] = {"ok", "ok", NULL},
    [RISK_WARNING] = {"warning", "WARNING", NULL},
    [RISK_CRITICAL] = {"critical", "CRITICAL", NULL},
};

const struct term risk_reason_terms[RISK_REASON_COUNT] = {
    [RISK_REASON_NONE] = {NULL, "", NULL},
    [RISK_REASON_USE] = {"use", "most of the address space is used", NULL},
    [RISK_REASON_GAP] = {"gap", "the largest gap is small", NULL},
    [RISK_REASON_MAPPINGS] = {"mappings", "the number of mappings is near vm.max_map_count", NULL},
    [RISK_REASON_REFUSAL] = {"refusal", "a mapping of ordinary size was refused", NULL},
    [RISK_REASON_GROWTH] = {"growth", "it keeps growing", NULL},
};

const struct term cause_terms[CAUSE_COUNT] = {
    [CAUSE_THREAD_LEAK] = {"thread_leak", "a thread leak",
                           "join or pool threads, shut executors down, or ask for smaller stacks"},
    [CAUSE_FRAGMENTATION] =
        {"fragmentation", "fragmentation: much is free, but in small gaps",
         "reserve large buffers early and reuse them, or ask for smaller pieces"},
    [CAUSE_HEAP_LEAK] = {"heap_leak", "a native heap leak",
                         "free what the largest holders in a trace keep (memtraced record)"},
    [CAUSE_MAPPING_LEAK] =
        {"mapping_leak", "a leak of mappings, or of large heap blocks",
         "unmap or free what the largest holders in a trace keep (memtraced record)"},
    [CAUSE_RESERVATION] =
        {"oversized_reservation", "an oversized reservation",
         "reserve less: drop largeHeap, shrink the arena, or ship a 64-bit build"},
    [CAUSE_MAPPING_COUNT] = {"mapping_count", "too many mappings",
                             "map fewer and larger pieces, or raise vm.max_map_count"},
    [CAUSE_CODE_RELOADED] =
        {"code_reloaded", "the same code, loaded again and again",
         "keep one class loader or handle per file, and let go of the old ones"},
    [CAUSE_BITMAP_LEAK] = {"bitmap_leak", "a leak of bitmaps",
                           "recycle bitmaps, and bound the caches that hold them"},
    [CAUSE_GRAPHICS_LEAK] = {"graphics_leak", "a leak of graphics buffers",
                             "release textures, surfaces and hardware bitmaps"},
};

const struct term refusal_terms[REFUSAL_REASON_COUNT] = {
    [REFUSAL_OTHER] = {"other", "there was room, so by overcommit or another limit", NULL},
    [REFUSAL_NO_GAP] = {"no_gap", "no gap was large enough", NULL},
    [REFUSAL_RLIMIT] = {"rlimit", "it would have passed RLIMIT_AS", NULL},
    [REFUSAL_MAPPING_COUNT] = {"mapping_count", "there were too many mappings", NULL},
};

const struct term row_terms[ROW_COUNT] = {
    [ROW_ALLOCATOR] =
        {"[allocator]", "malloc's own growth",
         "memtraced report lists who holds its blocks, unless recorded with --no-malloc"},
    [ROW_BEFORE_RECORDING] =
        {"[before recording]", "already there when we attached",
         "memtraced va --pid shows what it is; memtraced record -- COMMAND, who mapped it"},
    [ROW_INHERITED] = {"[inherited]", "copied from the parent by fork",
                       "memtraced report shows who mapped it, under the parent"},
    [ROW_EXEC] = {"[exec]", "the program, its loader and its first stack",
                  "memtraced va --pid shows each file"},
    [ROW_UNSEEN] = {"[unseen]", "stack growth, and what came with no event",
                    "memtraced record, without --no-malloc, also sees mappings at fixed addresses"},
};

const struct term subject_terms[SUBJECT_COUNT] = {
    [SUBJECT_ADDRESS_SPACE] = {"va", "address space", "address space"},
    [SUBJECT_JNI_GLOBAL] = {"jni_global", "JNI global references", "JNI references"},
    [SUBJECT_JNI_WEAK] = {"jni_weak", "JNI weak global references", "weak JNI references"},
    [SUBJECT_JAVA_HEAP] = {"java_heap", "of Java heap used after collecting", "Java heap"},
    [SUBJECT_MEMORY] = {"memory", "of anonymous and swapped memory", "memory"},
    [SUBJECT_BITMAPS] = {"bitmaps", "of bitmaps", "bitmaps"},
    [SUBJECT_THREADS] = {"threads", "threads", "threads"},
    [SUBJECT_DESCRIPTORS] = {"descriptors", "file descriptors", "descriptors"},
};

const struct term storage_terms[STORAGE_COUNT] = {
    [STORAGE_UNKNOWN] = {"unknown", "of a layout that is not known", NULL},
    [STORAGE_JAVA] = {"java", "in the Java heap", NULL},
    [STORAGE_NATIVE] = {"native", "in the native heap", NULL},
    [STORAGE_SHARED] = {"shared", "in shared memory", NULL},
    [STORAGE_HARDWARE] = {"hardware", "in hardware buffers (estimated)", NULL},
};

const struct term oom_terms[OOM_VERDICT_COUNT] = {
    [OOM_UNKNOWN] = {"unknown", "the cause is unknown", NULL},
    [OOM_HEAP_LIMIT] = {"heap_limit", "the Java heap reached its limit", NULL},
    [OOM_ADDRESS_SPACE] = {"address_space", "the address space ran out", NULL},
    [OOM_THREADS] = {"threads", "too many threads", NULL},
    [OOM_FILE_DESCRIPTORS] = {"file_descriptors", "too many open files", NULL},
};

const struct term measure_terms[] = {
    {"jni_references", NULL, NULL},     {"java_heap", NULL, NULL},
    {"large_objects", NULL, NULL},      {"registered_native", NULL, NULL},
    {"out_of_memory", NULL, NULL},      {"dex_files", NULL, NULL},
    {"non_movable_arrays", NULL, NULL}, {"java_bitmaps", NULL, NULL},
    {"shared_bitmaps", NULL, NULL},     {"bitmap_creation", NULL, NULL},
    {"bitmap_release", NULL, NULL},
};

const struct term figure_terms[FIGURE_COUNT] = {
    [FIGURE_USED] = {"address_space_used_bytes", "address space",
                     "Mapped, whether resident or not."},
    [FIGURE_LIMIT] = {"address_space_limit_bytes", "address space limit",
                      "The most that can be mapped."},
    [FIGURE_GAP] = {"largest_free_bytes", "largest gap", "The largest mapping that could be made."},
    [FIGURE_MAPPINGS] = {"mappings", "mappings", "Lines in the memory map."},
    [FIGURE_RESIDENT] = {"resident_bytes", "resident", "Resident memory, files included."},
    [FIGURE_ANONYMOUS] = {"anonymous_bytes", "anonymous", "Resident anonymous memory."},
    [FIGURE_SWAPPED] = {"swapped_bytes", "swapped", "Anonymous memory that is swapped out."},
    [FIGURE_NATIVE] = {"native_heap_bytes", "native heap",
                       "The accessible part of the native heap's mappings."},
    [FIGURE_TRACED] = {"traced_live_bytes", "live heap blocks",
                       "Live blocks, while malloc is traced."},
    [FIGURE_JAVA] = {"java_heap_used_bytes", "Java heap", "In use after the last collection."},
    [FIGURE_JAVA_LIMIT] = {"java_heap_limit_bytes", "Java heap limit",
                           "The most that the Java heap can hold."},
    [FIGURE_BITMAPS] = {"bitmap_bytes", "bitmaps", "The pixels of live bitmaps."},
    [FIGURE_JNI_GLOBAL] = {"jni_global_references", "JNI references", "ART aborts at 51200."},
    [FIGURE_JNI_WEAK] = {"jni_weak_references", "weak JNI references", "ART aborts at 51200."},
    [FIGURE_THREADS] = {"threads", "threads", "Threads."},
    [FIGURE_DESCRIPTORS] = {"descriptors", "descriptors", "Open file descriptors."},
};

bool figure_is_size(enum figure figure)
{
    return text_ends_with(figure_terms[figure].key, "_bytes");
}

struct label format_figure(enum figure figure, uint64_t value)
{
    return figure_is_size(figure) ? format_size(value) : format_count(value);
}
