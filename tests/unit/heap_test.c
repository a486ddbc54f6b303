#include <inttypes.h>
#include <sys/param.h>

#include "model/holders.h"
#include "model/keyframe.h"
#include "rig.h"

#define ADDRESSES 40

/* The same books, kept the obvious way. */
struct reference {
    struct {
        bool taken, live;
        uint64_t size;
        int site;
    } blocks[ADDRESSES];
    uint64_t live[RIG_SITES], own_peak[RIG_SITES], at_peak[RIG_SITES];
    uint64_t total, peak, allocs, frees, failed;
    /* Each thread's realloc that is under way. */
    struct {
        bool open, moves;
        int old, old_site, site;
        uint64_t old_size, size;
    } calls[RIG_THREADS];
};

static uint64_t address_of(int index)
{
    return 0x1000 + 16 * (uint64_t)index;
}

static void note_alloc(struct reference *books, int index, int site, uint64_t size)
{
    books->blocks[index] = (typeof(books->blocks[0])){true, true, size, site};
    books->live[site] += size;
    books->own_peak[site] = MAX(books->own_peak[site], books->live[site]);
    books->total += size;
    books->allocs++;
    if (books->total > books->peak) {
        books->peak = books->total;
        memcpy(books->at_peak, books->live, sizeof(books->live));
    }
}

static void note_free(struct reference *books, int site, uint64_t size)
{
    books->live[site] -= size;
    books->total -= size;
    books->frees++;
}

static void finish_realloc(struct rig *rig, struct reference *books, int thread, int index)
{
    auto call = &books->calls[thread];

    if (call->moves && books->blocks[index].taken)
        return;
    call->open = false;
    rig_return(rig, thread, 0, call->moves ? address_of(index) : 0);
    if (call->moves) {
        note_free(books, call->old_site, call->old_size);
        note_alloc(books, index, call->site, call->size);
    } else {
        books->blocks[call->old].live = true;
        books->failed++;
    }
}

static void random_call(struct rig *rig, struct reference *books, uint64_t *seed)
{
    int thread = (int)random_below(seed, RIG_THREADS), site = (int)random_below(seed, RIG_SITES);
    int index = (int)random_below(seed, ADDRESSES);
    uint64_t size = 1 + random_below(seed, 1000);
    auto block = &books->blocks[index];

    if (books->calls[thread].open) {
        finish_realloc(rig, books, thread, index);
    } else if (!block->taken) {
        rig_malloc(rig, thread, site, size, address_of(index));
        note_alloc(books, index, site, size);
    } else if (block->live && random_below(seed, 2)) {
        rig_enter(rig, thread, site, 0, "free", address_of(index), 0);
        note_free(books, block->site, block->size);
        block->taken = block->live = false;
    } else if (block->live) {
        bool moves = random_below(seed, 4);

        rig_enter(rig, thread, site, 0, "realloc", address_of(index), size);
        books->calls[thread] =
            (typeof(books->calls[0])){true, moves, index, block->site, site, block->size, size};
        /* Once it has moved, other threads may get the old address before the call returns. */
        block->taken = !moves;
        block->live = false;
    }
}

static void compare(struct rig *rig, const struct reference *books, uint64_t seed)
{
    const struct model_book *book = rig_tick(rig);

    for (int at_peak = 0; at_peak < 2; at_peak++) {
        struct holders holders = holders_of(rig->model, book, at_peak);
        const struct holder *total = &holders.total;
        bool agree = total->held.bytes == (at_peak ? books->peak : books->total) &&
                     total->peak_bytes == books->peak && total->added.count == books->allocs &&
                     total->frees == books->frees && total->failed == books->failed;

        array_for_each (holder, holders.list) {
            int site = rig_site_of(rig, holder->stack);

            agree &= holder->stack == STACK_UNKNOWN ||
                     (holder->held.bytes == (at_peak ? books->at_peak : books->live)[site] &&
                      holder->peak_bytes == books->own_peak[site]);
        }
        cr_assert(agree, "seed %" PRIu64 ", at_peak %d", seed, at_peak);
        holders_free(&holders);
    }
}

static void check_keyframe(const struct model *model)
{
    uint8_t *keyframe = model_keyframe(model);
    struct model *rebuilt = model_new();

    cr_assert(model_apply(rebuilt, keyframe, arrlenu(keyframe)));
    for (int at_peak = 0; at_peak < 2; at_peak++) {
        char *expected = report_of(model, at_peak), *found = report_of(rebuilt, at_peak);

        cr_assert_str_eq(found, expected);
        free(expected);
        free(found);
    }
    model_free(rebuilt);
    arrfree(keyframe);
}

Test(heap, random_interleavings_agree_with_plain_books)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct rig *rig = rig_new(ARCH_X86_64);
        struct reference books = {0};
        uint64_t state = seed << 32;

        for (int step = 0; step < 1500; step++) {
            random_call(rig, &books, &state);
            if (!random_below(&state, 40))
                compare(rig, &books, seed);
        }
        compare(rig, &books, seed);
        cr_assert_eq(rig->journal->lost_events, 0);
        check_keyframe(rig->model);
        rig_free(rig);
    }
}

static void expect_totals(struct rig *rig, uint64_t allocs, uint64_t frees, uint64_t live_bytes)
{
    const struct totals *totals = &rig_tick(rig)->totals;

    cr_expect_eq(totals->added.count, allocs);
    cr_expect_eq(totals->removed.count, frees);
    cr_expect_eq(totals_live(totals).bytes, live_bytes);
    cr_expect_eq(rig->journal->lost_events, 0);
    rig_free(rig);
}

Test(heap, a_realloc_made_of_malloc_and_free_counts_once)
{
    struct rig *rig = rig_new(ARCH_X86_64);

    rig_malloc(rig, 0, 1, 10, 0x1000);
    rig_enter(rig, 0, 1, 0, "realloc", 0x1000, 30);
    rig_enter(rig, 0, 1, 1, "malloc", 30, 0);
    rig_return(rig, 0, 1, 0x2000);
    rig_enter(rig, 0, 1, 1, "free", 0x1000, 0);
    rig_return(rig, 0, 0, 0x2000);
    expect_totals(rig, 2, 1, 30);
}

Test(heap, a_jump_from_one_function_to_another_counts_once)
{
    struct rig *rig = rig_new(ARCH_X86_64);

    rig_enter(rig, 0, 1, 0, "realloc", 0, 30);
    rig_enter(rig, 0, 1, 0, "malloc", 30, 0);
    rig_return(rig, 0, 0, 0x2000);
    rig_return(rig, 0, 0, 0x2000);
    rig_enter(rig, 0, 1, 0, "_Zna?", 5, 0);
    rig_enter(rig, 0, 1, 0, "_Znw?", 5, 0);
    rig_return(rig, 0, 0, 0x3000);
    expect_totals(rig, 2, 0, 35);
}

Test(heap, what_a_new_handler_frees_is_counted)
{
    struct rig *rig = rig_new(ARCH_X86_64);

    rig_malloc(rig, 0, 1, 1000, 0x1000);
    rig_enter(rig, 0, 1, 0, "_Znw?", 8, 0);
    rig_enter(rig, 0, 1, 1, "free", 0x1000, 0);
    rig_enter(rig, 0, 1, 1, "malloc", 8, 0);
    rig_return(rig, 0, 1, 0x1000);
    rig_return(rig, 0, 0, 0x1000);
    expect_totals(rig, 2, 1, 8);
}

/* As when one indirect call reaches free, and later a destructor that calls free. */
Test(heap, a_free_further_down_of_a_reused_address_is_counted)
{
    struct rig *rig = rig_new(ARCH_X86_64);

    rig_malloc(rig, 0, 1, 10, 0x1000);
    rig_enter(rig, 0, 1, 0, "free", 0x1000, 0);
    rig_malloc(rig, 1, 1, 10, 0x1000);
    rig_enter(rig, 0, 1, 1, "free", 0x1000, 0);
    expect_totals(rig, 2, 2, 0);
}

Test(heap, arm64_pointers_match_whatever_their_tags)
{
    struct rig *rig = rig_new(ARCH_ARM64);

    rig_malloc(rig, 0, 1, 10, 0xb400007000001000);
    rig_enter(rig, 1, 1, 0, "free", 0x0300007000001000, 0);
    expect_totals(rig, 1, 1, 0);
}

Test(heap, an_address_given_out_twice_shows_a_missed_free)
{
    struct rig *rig = rig_new(ARCH_X86_64);

    rig_malloc(rig, 0, 1, 10, 0x1000);
    rig_malloc(rig, 0, 1, 7, 0x1000);
    cr_expect_eq(totals_live(&rig_tick(rig)->totals).bytes, 7);
    cr_expect_eq(rig->model->tick.lost_events, 1);
    rig_free(rig);
}

Test(heap, a_second_free_is_an_error_only_once_the_allocator_dies_of_it)
{
    struct rig *rig = rig_new(ARCH_X86_64);

    rig_malloc(rig, 0, 1, 10, 0x1000);
    rig_enter(rig, 0, 2, 0, "free", 0x1000, 0);
    rig_enter(rig, 1, 3, 0, "free", 0x1000, 0);
    rig_tick(rig);
    cr_expect_null(rig->model->processes[1].kept[KEPT_HEAP_ERRORS]);

    heap_fault(rig->heap, &rig->threads[1], &rig->backtrace);
    rig_tick(rig);
    const struct heap_error_record *error =
        &rig->model->processes[1].kept[KEPT_HEAP_ERRORS][0].heap_error;
    cr_expect_eq(error->kind, HEAP_ERROR_DOUBLE_FREE);
    cr_expect_eq(rig_site_of(rig, (uint32_t)error->allocated_stack), 1);
    cr_expect_eq(rig_site_of(rig, (uint32_t)error->freed_stack), 2);
    cr_expect_eq(rig_site_of(rig, (uint32_t)error->stack), 3);
    check_keyframe(rig->model);
    rig_free(rig);
}
