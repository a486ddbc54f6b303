#include "space/snapshot.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/personality.h>
#include <unistd.h>

#include "base/units.h"
#include "space/regions.h"

#define PAGE 4096ULL
#define MOST_BASE_RANDOMNESS (256 * MIB)
#define TRIES_THROUGH_EXEC 100
#define NAP_BETWEEN_TRIES_US 1000
#define DEFAULT_LOWEST (32 * KIB)
#define DEFAULT_STACK_RLIMIT (8 * MIB)
#define LEAST_ROOM_FOR_STACK (128 * MIB)
/* A 32-bit ARM kernel keeps its modules just below its own half. */
#define ARM_MODULE_AREA (16 * MIB)

struct snapshot *snapshot_new(void)
{
    struct snapshot *snapshot = NEW(struct snapshot);

    snapshot->stack_rlimit = DEFAULT_STACK_RLIMIT;
    snapshot->limits = (struct limits){
        .rlimit = UNLIMITED,
        .lowest = DEFAULT_LOWEST,
        .max_mappings = DEFAULT_MAX_MAP_COUNT,
    };
    return snapshot;
}

void snapshot_drop_mappings(struct snapshot *snapshot)
{
    maps_free(&snapshot->maps);
    arrfree(snapshot->threads);
    arrfree(snapshot->spans);
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    snapshot_drop_mappings(snapshot);
    free(snapshot->name);
    free(snapshot);
}

/* No file says where user space ends, but the kernel puts the first stack just below there. */
static uint64_t find_top(const struct snapshot *snapshot, uint64_t stack_end, uint64_t highest)
{
    if (snapshot->bits == 64) {
        uint64_t top = 1ULL << 39;

        while (top < highest && top < 1ULL << 63)
            top *= 2;
        return top == 1ULL << 47 && !snapshot->is_arm ? top - PAGE : top;
    }
    uint64_t split = stack_end && highest <= 3 * GIB ? roundup(highest, GIB) : 4 * GIB;
    if (snapshot->personality & ADDR_LIMIT_3GB && !snapshot->is_arm)
        split = MIN(split, 3 * GIB);
    if (split == 4 * GIB)
        return split - (snapshot->is_arm ? PAGE : 2 * PAGE);
    return snapshot->is_arm && highest <= split - ARM_MODULE_AREA ? split - ARM_MODULE_AREA : split;
}

static bool is_arm_vector_page(const char *name)
{
    return !strcmp(name, "[vectors]") || !strcmp(name, "[kuserhelpers]");
}

/* The kernel adds a random amount to it, and puts the loader or the vDSO there. */
static uint64_t find_legacy_base(const struct snapshot *snapshot, uint64_t least)
{
    array_for_each (entry, snapshot->maps.entries) {
        if (entry->start >= least)
            return entry->start - least <= MOST_BASE_RANDOMNESS ? entry->start : least;
    }
    return least;
}

static void find_limits(struct snapshot *snapshot)
{
    struct limits *limits = &snapshot->limits;
    uint64_t stack_end = 0, highest = 0;

    array_for_each (entry, snapshot->maps.entries) {
        bool is_special = *entry->name == '[';

        if (is_special && !strcmp(entry->name, "[stack]")) {
            limits->stack_start = entry->start;
            stack_end = entry->end;
        }
        /* These two lie at fixed addresses, whatever the limit. */
        if (is_special && is_arm_vector_page(entry->name))
            snapshot->is_arm = true;
        else if (!is_special || strcmp(entry->name, "[vsyscall]") != 0)
            highest = entry->end;
    }
    snapshot->bits = highest > 4 * GIB || snapshot->bits == 64 ? 64 : 32;
    limits->top = find_top(snapshot, stack_end, highest);

    bool is_legacy = snapshot->personality & ADDR_COMPAT_LAYOUT ||
                     (snapshot->is_arm && snapshot->stack_rlimit == UNLIMITED);
    uint64_t stack_room =
        MIN(MAX(snapshot->stack_rlimit, LEAST_ROOM_FOR_STACK), limits->top / 6 * 5);
    limits->down_from = is_legacy ? 0 : (limits->top - stack_room) & -PAGE;
    limits->up_from =
        roundup(limits->top / (snapshot->is_arm && limits->top > 3 * GIB ? 4 : 3), PAGE);
    if (is_legacy)
        limits->up_from = find_legacy_base(snapshot, limits->up_from);
}

void snapshot_finish(struct snapshot *snapshot)
{
    find_limits(snapshot);
    snapshot->spans = regions_classify(snapshot);
    snapshot->thread_count = MAX(snapshot->thread_count, arrlenu(snapshot->threads));
    if (snapshot->maps.has_resident)
        snapshot_sum_resident(snapshot);
}

void snapshot_sum_resident(struct snapshot *snapshot)
{
    snapshot->resident_plus_1 = 1;
    array_for_each (span, snapshot->spans)
        snapshot->resident_plus_1 += span->resident;
}

uint64_t parse_soft_limit(const char *text, const char *name, uint64_t otherwise)
{
    const char *line = text ? strstr(text, name) : NULL;

    if (!line)
        return otherwise;
    line += strlen(name);
    line += strspn(line, " \t");
    return isdigit((unsigned char)*line) ? strtoull(line, NULL, 10) : UNLIMITED;
}

/* Takes `text` over. */
static uint64_t number_in(char *text, int base, uint64_t otherwise)
{
    uint64_t number = text && *text ? strtoull(text, NULL, base) : otherwise;

    free(text);
    return number;
}

static uint64_t sysctl_vm(const char *name, uint64_t otherwise)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/sys/vm/%s", name);
    return number_in(read_whole_file(path, NULL), 10, otherwise);
}

/* A security module may set a floor above vm.mmap_min_addr. A hint that is too low is raised to
 * whichever is higher, so that is how to ask. */
static uint64_t lowest_address(void)
{
    size_t page = (size_t)getpagesize();
    void *lowest = mmap((void *)page, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (lowest != MAP_FAILED)
        munmap(lowest, page);
    return (uintptr_t)lowest < MIB ? (uintptr_t)lowest : DEFAULT_LOWEST;
}

/* The kernel gives this name to any mapping that lies across the start of an empty heap. */
static void drop_false_heap_name(struct maps *maps, uint64_t heap_start)
{
    for (ptrdiff_t i = 1; i < arrlen(maps->entries); i++) {
        struct map_entry *entry = &maps->entries[i];

        if (entry->start < heap_start && entry->start != entry[-1].end &&
            !strcmp(entry->name, "[heap]"))
            entry->name = "";
    }
}

static void read_limits(struct snapshot *snapshot, pid_t tid)
{
    char *limits = proc_read(tid, "limits");

    snapshot->limits.rlimit = parse_soft_limit(limits, "Max address space", UNLIMITED);
    snapshot->stack_rlimit = parse_soft_limit(limits, "Max stack size", DEFAULT_STACK_RLIMIT);
    free(limits);
    snapshot->personality = (unsigned)number_in(proc_read(tid, "personality"), 16, 0);
    if (sysctl_vm("legacy_va_layout", 0))
        snapshot->personality |= ADDR_COMPAT_LAYOUT;
    snapshot->limits.lowest = lowest_address();
    snapshot->limits.max_mappings = sysctl_vm("max_map_count", DEFAULT_MAX_MAP_COUNT);
}

/* A thread that is blocked shows its sp, last but one. */
static uint64_t read_stack_pointer(pid_t tid)
{
    char *text = proc_read(tid, "syscall"), *space = text ? strrchr(text, ' ') : NULL;

    if (space) {
        *space = '\0';
        space = strrchr(text, ' ');
    }
    uint64_t sp = space ? strtoull(space, NULL, 16) : 0;
    free(text);
    return sp;
}

static void read_threads(struct snapshot *snapshot, enum snapshot_depth depth)
{
    pid_t *tids = proc_threads(snapshot->pid);

    array_for_each (tid, tids) {
        struct thread_info thread = {.sp =
                                         depth == SNAPSHOT_THOROUGH ? read_stack_pointer(*tid) : 0};

        proc_thread_name(*tid, thread.name);
        arrput(snapshot->threads, thread);
    }
    arrfree(tids);
}

static struct snapshot *try_to_take(pid_t pid, pid_t tid, enum snapshot_depth depth)
{
    struct snapshot *snapshot = snapshot_new();
    uint64_t program = proc_program_mark(tid);
    int error =
        (depth == SNAPSHOT_THOROUGH ? maps_read_with_resident : maps_read)(tid, &snapshot->maps);

    snapshot->pid = pid;
    read_limits(snapshot, tid);
    read_threads(snapshot, depth);
    /* A process that dies while its map is being read leaves it short, with no error. */
    struct proc_memory memory = proc_memory(tid);
    /* So does an exec, early in which there is only a stack, at a 64-bit address in any program. */
    bool is_in_exec = !program || proc_program_mark(tid) != program || !snapshot->maps.entries;
    if (error || !memory.size || is_in_exec) {
        snapshot_free(snapshot);
        errno = error ? -error : memory.size ? EAGAIN : ESRCH;
        return NULL;
    }
    drop_false_heap_name(&snapshot->maps, memory.heap_start);
    snapshot->name = proc_name(tid, "");
    snapshot->resident_plus_1 = memory.resident + 1;
    snapshot_finish(snapshot);
    return snapshot;
}

struct snapshot *snapshot_take(pid_t pid, pid_t tid, enum snapshot_depth depth)
{
    for (int tries = 1;; tries++) {
        struct snapshot *snapshot = try_to_take(pid, tid, depth);

        if (snapshot || errno != EAGAIN || depth == SNAPSHOT_QUICK || tries == TRIES_THROUGH_EXEC)
            return snapshot;
        usleep(NAP_BETWEEN_TRIES_US);
    }
}
