#include "next.h"

#include "samples.h"

#define EARLY_UNITS 512

/* Each block has a unit before it, which holds its size. */
static struct unit {
    alignas(16) size_t size;
} early[EARLY_UNITS];
static size_t early_used;

static void *early_malloc(size_t size)
{
    size_t units = size / sizeof(struct unit) + 2;

    if (units > EARLY_UNITS - early_used)
        return NULL;
    struct unit *header = &early[early_used];
    early_used += units;
    header->size = size + !size;
    samples_watch_for(header + 1);
    return header + 1;
}

static void early_free(void *block)
{
    /* One of the real allocator's, from a function that we do not stand in for. */
    next_start();
    if (next.free != early_free)
        next.free(block);
}

static void *early_calloc(size_t count, size_t size)
{
    return ckd_mul(&size, count, size) ? NULL : early_malloc(size);
}

static void *early_realloc(void *block, size_t size)
{
    return block ? NULL : early_malloc(size);
}

struct allocator next = {
    .malloc = early_malloc, .free = early_free, .calloc = early_calloc, .realloc = early_realloc};

size_t next_early_size(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early < sizeof(early)
               ? ((const struct unit *)block)[-1].size
               : 0;
}

void *next_move_early(void *block, size_t size)
{
    volatile char *moved = next.malloc(size);

    for (size_t i = 0; moved && i < size && i < next_early_size(block); i++)
        moved[i] = ((const char *)block)[i];
    return (void *)moved;
}

void *next_function(const char *name)
{
    int *(*get_errno_address)(void) = is_bionic() ? __errno : __errno_location;
    int *error = get_errno_address(), saved = *error; /* NOLINT(*CallAndMessage): one is defined */
    void *function =
        dlsym(sizeof(void *) == 4 && !__errno_location ? NEXT_OBJECT_IN_32_BIT_BIONIC : NEXT_OBJECT,
              name);

    /* The program must not find our failure there. glibc frees its text at the second call. */
    if (!function && dlerror())
        dlerror();
    *error = saved;
    return function;
}

static size_t read_settings(void)
{
    const char *text = getenv(SAMPLER_VARIABLE);
    size_t interval = 0;

    for (; text && *text >= '0' && *text <= '9' && interval <= LARGEST_SAMPLE_INTERVAL; text++)
        interval = interval * 10 + (size_t)(*text - '0');
    return interval && interval <= LARGEST_SAMPLE_INTERVAL ? interval : DEFAULT_SAMPLE_INTERVAL;
}

/* A thread cannot be made without allocating, so there is only one when this runs. */
void next_start(void)
{
    static bool has_begun;

    if (has_begun)
        return;
    has_begun = true;
    struct allocator found = {next_function("malloc"),
                              next_function("free"),
                              next_function("calloc"),
                              next_function("realloc"),
                              next_function("memalign"),
                              NULL,
                              next_function("posix_memalign"),
                              NULL,
                              NULL};
    next.free = found.free;
    next.realloc = found.realloc;
    next.calloc = found.calloc;
    next.malloc = found.malloc;
    next.posix_memalign = found.posix_memalign;
    next.memalign = found.memalign;
    /* Some libraries lack these, and looking in vain allocates. */
    next.aligned_alloc = next_function("aligned_alloc") ?: (void *)found.memalign;
    next.valloc = next_function("valloc");
    next.pvalloc = next_function("pvalloc");
    exec_start();
    operators_start();
    samples_start(read_settings());
}

[[gnu::constructor]] static void on_load(void)
{
    /* This library needs none by name, so bionic runs its constructor before libc's, which sets
     * `environ`. Opening libc runs that one now. */
    if (is_bionic())
        dlopen("libc.so", RTLD_LAZY | RTLD_NOLOAD);
    next_start();
    for (const char *text = getenv(SAMPLER_VARIABLE); text && *text; text++) {
        if (*text == ',')
            unsetenv("LD_PRELOAD");
    }
}
