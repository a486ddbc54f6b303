#include <unistd.h>

#include "base/units.h"
#include "model/estimates.h"
#include "model/frames.h"
#include "support.h"
#include "symbols/zip.h"

#define ZIP_DIRECTORY_LIMIT (64 * MIB)

/* Whether the one entry, of 8 bytes, is found when the directory claims that size. */
static bool finds_entry(uint8_t method, uint32_t directory_size)
{
    uint8_t start[84] = {'P', 'K', 3, 4, [38] = 'P', 'K', 1, 2, [48] = method, [62] = 8};
    uint32_t end[6] = {0x06054b50, [3] = directory_size, 38};
    int fd = memory_file(start, sizeof(start));
    struct zip_entry entry;

    cr_assert(pwrite(fd, end, sizeof(end), 38 + (off_t)directory_size) == sizeof(end));
    bool is_found = zip_find_stored(fd, 38 + directory_size + sizeof(end), 32, &entry);
    free(entry.name);
    close(fd);
    return is_found;
}

Test(limits, a_packed_zip_entry_is_never_inflated_nor_a_huge_directory_read)
{
    cr_expect(finds_entry(0, 46));
    cr_expect_not(finds_entry(8, 46));
    cr_expect_not(finds_entry(0, ZIP_DIRECTORY_LIMIT + 1));
}

Test(limits, inlined_frames_do_not_multiply_the_deepest_stack)
{
    struct model *model = model_new();
    struct symbol_record symbol = {.frame = 1, .function = 1, .inlined = true};
    uint8_t *records = NULL;

    record_append(&records, RECORD_FRAME, NULL, 0, NULL, NULL);
    record_append(&records, RECORD_NAME, NULL, 0, "recurse", NULL);
    for (size_t i = 0; i < MODEL_MAX_STACK_DEPTH; i++) {
        struct stack_record stack = {.frame = 1, .caller_distance = i > 0};

        RECORD_APPEND(&records, RECORD_SYMBOL, symbol, NULL);
        RECORD_APPEND(&records, RECORD_STACK, stack, NULL);
    }
    cr_assert(model_apply(model, records, arrlenu(records)));
    struct shown_frame *frames = model_frames(model, MODEL_MAX_STACK_DEPTH, KIND_NATIVE);
    cr_expect_eq(arrlen(frames), 8192 + 1);
    cr_expect_str_eq(arrlast(frames).function, "[truncated]");
    arrfree(frames);
    arrfree(records);
    model_free(model);
}

Test(limits, a_wild_interval_gives_a_vast_error)
{
    cr_expect_eq(estimate_error(UINT64_MAX, (struct amount){UINT64_MAX, 0}), 1ULL << 63);
}
