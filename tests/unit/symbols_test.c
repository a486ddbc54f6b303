#include <unistd.h>

#include "support.h"
#include "symbols/elf_symbols.h"
#include "symbols/zip.h"

/* One stored entry, "a.so", whose 8 bytes start at 36, after 2 bytes of padding. */
static const char archive[] = "PK\3\4\0\0\0\0\0\0\0\0\0\0\0\0\0\0\10\0\0\0\10\0\0\0\4\0\2\0a.so\0\0"
                              "contents"
                              "PK\1\2\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\10\0\0\0\10\0\0\0\4\0\0\0\0\0"
                              "\0\0\0\0\0\0\0\0\0\0\0\0a.so"
                              "PK\5\6\0\0\0\0\1\0\1\0\62\0\0\0\54\0\0\0\0\0";
#define ARCHIVE_SIZE (sizeof(archive) - 1)

static struct zip_entry find(const char *bytes, uint64_t offset)
{
    int fd = memory_file(bytes, ARCHIVE_SIZE);
    struct zip_entry entry;

    zip_find_stored(fd, ARCHIVE_SIZE, offset, &entry);
    close(fd);
    return entry;
}

Test(zip, finds_the_entry_that_holds_an_offset)
{
    struct zip_entry entry = find(archive, 40);

    cr_expect_str_eq(entry.name, "a.so");
    cr_expect(entry.start == 36 && entry.size == 8);
    free(entry.name);
    cr_expect_null(find(archive, 35).name);
    cr_expect_null(find(archive, 44).name);
}

Test(zip, a_damaged_archive_never_gives_an_entry_outside_it)
{
    uint64_t state = 0;

    for (int round = 0; round < 5000; round++) {
        char bytes[ARCHIVE_SIZE];

        memcpy(bytes, archive, sizeof(bytes));
        for (int i = 0; i < 2; i++)
            bytes[random_below(&state, sizeof(bytes))] = (char)random_next(&state);
        struct zip_entry entry = find(bytes, 40);
        cr_assert(!entry.name || (entry.start <= 40 && entry.start + entry.size <= ARCHIVE_SIZE));
        free(entry.name);
    }
}

Test(symbols, clone_suffixes_and_versions_are_dropped_and_other_dots_kept)
{
    cr_expect_eq(symbol_stem_length("work.constprop.0.isra.0"), 4);
    cr_expect_eq(symbol_stem_length("_Z4workv.llvm.12345"), 8);
    cr_expect_eq(symbol_stem_length("fopen@@GLIBC_2.2.5"), 5);
    cr_expect_eq(symbol_stem_length("runtime.main"), 12);
}
