/* An allocator that runs under synchronous MTE, and tags memory as Scudo does. A small block has a
 * tag, and its header has tag 0. A large block has tag 0, and its header has tag 2. */
#ifdef __aarch64__
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "../workload.h"

constexpr size_t GRANULE_SIZE = 16;
constexpr size_t PAGE_SIZE = 4096;
constexpr size_t ARENA_SIZE = 64 << 20;
constexpr size_t MIN_LARGE_SIZE = 128 << 10;
constexpr unsigned TAG_SHIFT = 56;
constexpr uintptr_t LARGE_HEADER_TAG = 2;
constexpr uint64_t STATE_ALLOCATED = 1 << 8;

/* memtraced knows Scudo by this name. */
FRAME void print_statistics(void) __asm__("__scudo_print_stats");
void print_statistics(void)
{
}

/* DC GVA tags a whole cache block. Unlike STG, it lets QEMU 7.2 pass accesses across granules. */
static void *tag_memory(uintptr_t address, size_t size, uintptr_t tag)
{
    uintptr_t tagged = address | tag << TAG_SHIFT;

    for (size_t offset = 0; tag && offset < size; offset += GRANULE_SIZE)
        __asm__ volatile(".arch armv8.5-a+memtag\ndc gva, %0" : : "r"(tagged + offset) : "memory");
    return (void *)tagged;
}

static uint64_t *get_header(void *block)
{
    uintptr_t address = ((uintptr_t)block & ((1ULL << TAG_SHIFT) - 1)) - GRANULE_SIZE;

    return (uint64_t *)((uintptr_t)block >> TAG_SHIFT ? address
                                                      : address | LARGE_HEADER_TAG << TAG_SHIFT);
}

/* Memory is never reused, so every block begins as zeroes. A block and its header have pages of
 * their own, since QEMU 7.2 confuses different tags within a page. */
static void *allocate(size_t size)
{
    static uintptr_t next;
    static uintptr_t block_count;
    bool is_large = size >= MIN_LARGE_SIZE;

    if (!next) {
        CHECK(!prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_SYNC, 0, 0, 0));
        next = (uintptr_t)mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_MTE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    uintptr_t address = next + PAGE_SIZE;
    next = (address + size + PAGE_SIZE - 1) & -PAGE_SIZE;
    tag_memory(address - GRANULE_SIZE, GRANULE_SIZE, is_large ? LARGE_HEADER_TAG : 0);
    void *block = tag_memory(address, next - address, is_large ? 0 : 1 + block_count++ % 15);
    *get_header(block) = STATE_ALLOCATED;
    return block;
}

FRAME void *malloc(size_t size)
{
    return allocate(size);
}

FRAME void *calloc(size_t count, size_t size)
{
    return allocate(count * size);
}

FRAME int posix_memalign(void **result, size_t, size_t size)
{
    *result = allocate(size);
    return 0;
}

FRAME void free(void *block)
{
    if (!block)
        return;
    if (*get_header(block) != STATE_ALLOCATED)
        abort();
    *get_header(block) = 0;
}
#endif
