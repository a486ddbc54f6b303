#include "space/region_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"

static const char *const gpu_device_prefixes[] = {
    "/dev/kgsl",     /* Qualcomm Adreno */
    "/dev/mali",     /* Arm Mali, in Exynos, MediaTek, Kirin and Tensor chips */
    "/dev/ump",      /* Arm Mali-400 */
    "/dev/pvr",      /* PowerVR */
    "/dev/dri/",     /* Samsung Xclipse, recent PowerVR, virtio and desktop GPUs */
    "/dev/galcore",  /* Vivante */
    "/dev/goldfish", /* The Android emulator */
    "/dev/nvidia",   "/dev/nvmap", "/dev/nvhost", "/dev/nvgpu",
};

/* The first match counts. Names have lost their wrapping by now, so that one line covers
 * "/dev/ashmem/dalvik-x (deleted)" up to Android 9 and "[anon:dalvik-x]" from 10. */
static const struct rule {
    const char *pattern;
    enum region region;
    const char *label; /* NULL for the name itself */
} rules[] = {
    /* These come first, since a buffer's name may contain any package or file name. */
    {"/dmabuf*", REGION_GRAPHICS, "dma-buf"},
    {"anon_inode:*dmabuf*", REGION_GRAPHICS, "dma-buf"},
    {"/dev/dma_heap/*", REGION_GRAPHICS, "dma-buf"},
    {"/dev/ion", REGION_GRAPHICS, NULL},
    {"anon_inode:ion*", REGION_GRAPHICS, NULL},
    {"/dev/pmem_*", REGION_GRAPHICS, NULL},
    {"gralloc*", REGION_GRAPHICS, "gralloc buffers"},
    {"/dev/graphics/*", REGION_GRAPHICS, NULL},
    {"/dev/fb[0-9]*", REGION_GRAPHICS, NULL},
    {"anon_inode:i915.gem", REGION_GRAPHICS, NULL},
    {"/i915", REGION_GRAPHICS, NULL},
    {"/drm mm object", REGION_GRAPHICS, NULL},
    {"CursorWindow*", REGION_ASHMEM, NULL},
    {"shared_memory/*", REGION_ASHMEM, "Chromium's shared memory"},

    {"[[]heap]", REGION_NATIVE_HEAP, "brk heap"},
    {"libc_malloc*", REGION_NATIVE_HEAP, NULL},
    {"scudo:primary_reserve", REGION_NATIVE_HEAP, LABEL_SCUDO_RESERVE},
    {"scudo:*", REGION_NATIVE_HEAP, NULL},
    {"GWP-ASan*", REGION_NATIVE_HEAP, "GWP-ASan"},
    {"glibc: malloc*", REGION_NATIVE_HEAP, NULL},
    {"jemalloc*", REGION_NATIVE_HEAP, NULL},
    {"mimalloc*", REGION_NATIVE_HEAP, NULL},
    {"tcmalloc*", REGION_NATIVE_HEAP, NULL},
    {"partition_alloc*", REGION_NATIVE_HEAP, NULL},
    {"malloc *", REGION_NATIVE_HEAP, "hardened_malloc"},

    {"[[]stack]", REGION_THREAD_STACKS, "the first thread's stack"},
    {"[[]stack:*", REGION_THREAD_STACKS, LABEL_THREAD_STACKS},
    {"stack_and_tls:*", REGION_THREAD_STACKS, LABEL_THREAD_STACKS},
    {"thread stack guard*", REGION_THREAD_STACKS, LABEL_THREAD_STACKS},
    {"glibc: pthread stack*", REGION_THREAD_STACKS, LABEL_THREAD_STACKS},
    {"dalvik-*worker thread*", REGION_THREAD_STACKS, LABEL_THREAD_STACKS},
    {"thread signal stack*", REGION_THREAD_STACKS, "signal stacks"},
    {"stack_mte_ring:*", REGION_THREAD_STACKS, "stack history of memory tagging"},
    {"bionic TLS*", REGION_THREAD_STACKS, "thread-local storage"},

    {"*jit-*cache*", REGION_JIT_CACHE, NULL},
    {"dalvik-*data-code-cache", REGION_JIT_CACHE, NULL},
    {"dalvik-CompilerMetadata", REGION_JIT_CACHE, NULL},

    {"dalvik-allocspace*", REGION_ART_METADATA, "the collector's bitmaps"},
    {"dalvik-*bitmap*", REGION_ART_METADATA, "the collector's bitmaps"},
    {"dalvik-main space*", REGION_JAVA_HEAP, NULL},
    {"dalvik-alloc space*", REGION_JAVA_HEAP, NULL},
    {"dalvik-region space*", REGION_JAVA_HEAP, NULL},
    {"dalvik-[Bb]ump pointer space*", REGION_JAVA_HEAP, NULL},
    {"dalvik-large object space*", REGION_JAVA_HEAP, "large object space"},
    {"dalvik-free list large object space*", REGION_JAVA_HEAP, "large object space"},
    {"dalvik-non moving space*", REGION_JAVA_HEAP, NULL},
    {"dalvik-zygote space*", REGION_JAVA_HEAP, NULL},
    {"dalvik-zygote / non moving space*", REGION_JAVA_HEAP, NULL},

    {"*.so", REGION_CODE, NULL},
    {"*.so.[0-9]*", REGION_CODE, NULL},
    {"*.dex", REGION_CODE, NULL},
    {"*.dex[!a-z]*", REGION_CODE, NULL},
    {"*.[ov]dex", REGION_CODE, NULL},
    {"*.oat", REGION_CODE, NULL},
    {"*.art", REGION_CODE, NULL},
    {"*.apk", REGION_CODE, NULL},
    {"*.jar", REGION_CODE, NULL},
    {"*.jar-transformed", REGION_CODE, NULL},
    {"*.relro", REGION_CODE, NULL},
    {"dalvik-DEX data", REGION_CODE, "dex loaded from memory"},
    {"dalvik-Boot image reservation", REGION_CODE, NULL},
    {".bss", REGION_CODE, LABEL_BSS},
    {"[[]page size compat]", REGION_CODE, LABEL_LIBRARY_PADDING},

    {"dalvik-*LinearAlloc*", REGION_ART_METADATA, "class metadata (LinearAlloc)"},
    {"dalvik-linear-alloc*", REGION_ART_METADATA, "class metadata (LinearAlloc)"},
    {"dalvik-*", REGION_ART_METADATA, NULL},

    {"libwebview reservation", REGION_WEBVIEW, NULL},
    {"bitmap", REGION_BITMAPS, NULL},
    {"bitmap/*", REGION_BITMAPS, "bitmap"},
    {"/dev/__properties__*", REGION_OTHER, "system properties"},
    {"*.[ot]t[fc]", REGION_OTHER, "fonts"},
    {"*.hyb", REGION_OTHER, "hyphenation patterns"},
};

bool is_gpu_device(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(gpu_device_prefixes); i++) {
        if (text_starts_with(path, gpu_device_prefixes[i]))
            return true;
    }
    return false;
}

static bool strip_prefix(char **name, const char *prefix)
{
    bool found = text_starts_with(*name, prefix);

    *name += found ? strlen(prefix) : 0;
    return found;
}

static void strip_suffix(char *name, const char *suffix)
{
    if (text_ends_with(name, suffix))
        name[strlen(name) - strlen(suffix)] = '\0';
}

/* Most patterns are ruled out by their first or last letter, for a fraction of fnmatch's cost. */
static bool matches(const char *pattern, const char *name, size_t length)
{
    char last = pattern[strlen(pattern) - 1];

    return (*pattern == '*' || *pattern == *name) &&
           (last == '*' || last == ']' || (length && last == name[length - 1])) &&
           !fnmatch(pattern, name, 0);
}

/* Samsung appends "_PID_TID" to the name of each ashmem region. */
static void strip_creator_ids(char *name)
{
    char *end = name + strlen(name);

    for (int id_count = 0; id_count < 2; id_count++) {
        const char *digits_end = end;

        while (end > name && isdigit((unsigned char)end[-1]))
            end--;
        if (end == digits_end || end == name || end[-1] != '_')
            return;
        end--;
    }
    *end = '\0';
}

/* Removes what the kernel, the linker and vendors add around a name. */
static char *unwrap_name(char *name, bool *is_shared)
{
    strip_suffix(name, " (deleted)");
    *is_shared = text_starts_with(name, "/dev/ashmem") || strip_prefix(&name, "/memfd:");
    if (strip_prefix(&name, "/dev/ashmem/"))
        strip_creator_ids(name);
    /* Android 10 spells it /memfd:/jit-cache. */
    name += *is_shared && text_starts_with(name, "/jit");
    if (strip_prefix(&name, "[anon:") || strip_prefix(&name, "[anon_shmem:"))
        strip_suffix(name, "]");
    /* With 16 KiB pages, the linker reads a library that is aligned to 4 KiB into memory. */
    strip_suffix(name, " (compat loaded)");
    return name + strspn(name, " ");
}

static const struct rule *find_rule(const char *name)
{
    size_t length = strlen(name);

    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        bool is_foreign_file = rule->region == REGION_JIT_CACHE && *name == '/';

        if (!is_foreign_file && matches(rule->pattern, name, length))
            return rule;
    }
    return NULL;
}

struct classification classify_mapping_name(const char *mapping_name, stbds_string_arena *labels)
{
    char copy[PATH_MAX];
    bool is_shared;

    snprintf(copy, sizeof(copy), "%s", mapping_name);
    char *name = unwrap_name(copy, &is_shared);
    const struct rule *rule = find_rule(name);
    struct classification result = {.region = is_shared ? REGION_ASHMEM : REGION_OTHER};

    if (is_gpu_device(name))
        result.region = REGION_GRAPHICS;
    else if (rule)
        result = (struct classification){rule->region, rule->label};
    strip_prefix(&name, "dalvik-");
    if (!result.label)
        result.label = stbds_stralloc(labels, name);
    return result;
}
