/* What the launcher changes in ART's code, in its own memory. */
#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../workloads/workload.h"
#include "launcher.h"

#define PAGE 4096
#define IS_64_BIT (sizeof(void *) == 8)
#define JUMP_SIZE (IS_64_BIT ? 14 : 6)

void patch_code(void *at, const void *code, size_t size)
{
    char *page = (char *)at - (uintptr_t)at % PAGE;

    CHECK(at && !mprotect(page, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC));
    memcpy(at, code, size);
    CHECK(!mprotect(page, 2 * PAGE, PROT_READ | PROT_EXEC));
}

/* An absolute jump that spares every register. */
static void write_jump(uint8_t *at, const void *to)
{
    uint8_t code[14] = {0xff, 0x25};

    if (!IS_64_BIT) {
        code[0] = 0x68;
        code[5] = 0xc3;
    }
    memcpy(code + (IS_64_BIT ? 6 : 1), &to, sizeof(to));
    patch_code(at, code, JUMP_SIZE);
}

/* The lengths of the instructions that ART's prologues are made of. */
static size_t prologue_length(const uint8_t *code)
{
    if (*code == 0xf3 || (*code == 0x48 && code[1] == 0x83))
        return 4;
    return *code == 0x48 ? 3 : *code == 0x41 || *code == 0x89 ? 2 : 1;
}

/* Moves the first instructions elsewhere, and runs them there. A breakpoint among them would be
 * copied too, and the kernel would not know it. */
static void hook(const char *symbol)
{
    uint8_t *function = dlsym(RTLD_DEFAULT, symbol);
    uint8_t *moved = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t size = 0;

    CHECK(function && moved != MAP_FAILED);
    while (size < JUMP_SIZE)
        size += prologue_length(function + size);
    patch_code(moved, function, size);
    write_jump(moved + size, function + size);
    write_jump(function, moved);
}

void hook_references(void)
{
    hook("_ZN3art9JavaVMExt12AddGlobalRefEPNS_6ThreadENS_6ObjPtrINS_6mirror6ObjectEEE");
    hook("_ZN3art9JavaVMExt15DeleteGlobalRefEPNS_6ThreadEP8_jobject");
}

struct bit_vector {
    void **vtable;
    uint32_t *storage;
    uint32_t words;
    void *allocator;
    bool expandable;
};

/* The class linker gives this constructor stack memory that it has not cleared. */
static void construct_cleared(struct bit_vector *vector, bool expandable, void *allocator,
                              uint32_t words, uint32_t *storage)
{
    void **vtable = dlsym(RTLD_DEFAULT, "_ZTVN3art9BitVectorE");

    *vector = (struct bit_vector){vtable + 2, memset(storage, 0, words * sizeof(*storage)), words,
                                  allocator, expandable};
}

/* With libstdc++ an empty array of arguments has size 1, so Invoke must round the size down. */
static void round_argument_size(uint8_t *invoke)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, and_ecx[] = {0x83, 0xe1, 0xfc, 0x90};
    /* The same `and` on the stack, then the prologue that the jump replaces. */
    static const uint8_t detour[] = {0x83, 0x64, 0x24, 0x10, 0xfc, 0x55,
                                     0x89, 0xe5, 0x53, 0x57, 0x56};

    CHECK(invoke && !memcmp(invoke, IS_64_BIT ? endbr64 : detour + 5,
                            IS_64_BIT ? sizeof(endbr64) : JUMP_SIZE));
    if (IS_64_BIT) {
        patch_code(invoke, and_ecx, sizeof(and_ecx));
        return;
    }
    uint8_t *moved = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    patch_code(moved, detour, sizeof(detour));
    write_jump(moved + sizeof(detour), invoke + JUMP_SIZE);
    write_jump(invoke, moved);
}

void mend_art_14(void)
{
    write_jump(dlsym(RTLD_DEFAULT, "_ZN3art9BitVectorC1EbPNS_9AllocatorEjPj"), construct_cleared);
    round_argument_size(
        dlsym(RTLD_DEFAULT, "_ZN3art9ArtMethod6InvokeEPNS_6ThreadEPjjPNS_6JValueEPKc"));
}
