#include "art/bitmaps.h"

#include <unistd.h>

#include "base/containers.h"
#include "base/units.h"

/* The NativeBitmap technique: a hook makes a tiny array, puts this at its start, gives it the
 * length that was asked for, and keeps the pixels in malloc's heap. */
#define STUB_MAGIC 0x13572468
#define STUB_PATIENCE_NS (2 * NS_PER_SECOND)
#define ARRAY_LENGTH_OFFSET 8

void bitmaps_init(struct bitmaps *bitmaps, struct journal *journal, uint32_t process)
{
    *bitmaps = (struct bitmaps){.journal = journal,
                                .accounts = accounts_new(journal, process, KIND_BITMAP),
                                .process = process};
}

void bitmaps_clear(struct bitmaps *bitmaps)
{
    accounts_free(bitmaps->accounts);
    hmfree(bitmaps->live);
    arrfree(bitmaps->changed);
    arrfree(bitmaps->stubs);
}

void bitmaps_add(struct bitmaps *bitmaps, uint64_t key, enum storage storage,
                 struct bitmap_shape shape, const struct runtime_call *origin)
{
    struct journal *journal = bitmaps->journal;

    if (!key || hmgeti(bitmaps->live, key) >= 0)
        return;
    struct live_bitmap bitmap = {
        .key = key,
        .record = {bitmaps->process, ++journal->item_count, journal_time(journal, origin->time_ns),
                   journal_stack(journal, origin->stack), origin->thread, storage, shape.bytes,
                   shape.width, shape.height},
        .account = accounts_find(bitmaps->accounts, origin->stack, origin->thread),
    };
    bitmaps->newest_storage = storage;
    hmputs(bitmaps->live, bitmap);
    arrput(bitmaps->changed, key);
    accounts_add(bitmaps->accounts, bitmap.account, (struct amount){shape.bytes, 1},
                 origin->time_ns);
    if (storage == STORAGE_JAVA && (shape.bytes == 12 || shape.bytes == 16))
        arrput(bitmaps->stubs, ((struct stub){key, origin->time_ns + STUB_PATIENCE_NS}));
}

void bitmaps_remove(struct bitmaps *bitmaps, uint64_t key)
{
    const struct live_bitmap *bitmap = hmgetp_null(bitmaps->live, key);

    if (!bitmap)
        return;
    struct gone_record gone = {bitmaps->process, bitmap->record.id};
    if (bitmap->is_written)
        JOURNAL_WRITE(bitmaps->journal, RECORD_GONE, gone, NULL);
    accounts_remove(bitmaps->accounts, bitmap->account, (struct amount){bitmap->record.bytes, 1});
    (void)hmdel(bitmaps->live, key);
}

void bitmaps_reshape(struct bitmaps *bitmaps, uint64_t key, struct bitmap_shape shape)
{
    struct live_bitmap *bitmap = hmgetp_null(bitmaps->live, key);

    if (!bitmap)
        return;
    bool fits = shape.bytes <= bitmap->record.bytes;
    bitmap->record.width = fits ? shape.width : 0;
    bitmap->record.height = fits ? shape.height : 0;
    arrput(bitmaps->changed, key);
}

/* Returns false while it may still become one. */
static bool settle_stub(struct bitmaps *bitmaps, struct stub stub, int memory_fd, uint64_t time_ns)
{
    struct live_bitmap *bitmap = hmgetp_null(bitmaps->live, stub.array);
    struct {
        uint32_t length, magic;
    } start;

    if (!bitmap || bitmap->record.storage != STORAGE_JAVA ||
        pread(memory_fd, &start, sizeof(start), (off_t)(stub.array + ARRAY_LENGTH_OFFSET)) !=
            sizeof(start))
        return true;
    if (start.magic != STUB_MAGIC || start.length <= bitmap->record.bytes ||
        start.length > INT32_MAX)
        return time_ns > stub.until_ns;

    accounts_add(bitmaps->accounts, bitmap->account,
                 (struct amount){start.length - bitmap->record.bytes, 0}, time_ns);
    bitmap->record.storage = STORAGE_NATIVE;
    bitmap->record.bytes = start.length;
    arrput(bitmaps->changed, stub.array);
    return true;
}

void bitmaps_find_stubs(struct bitmaps *bitmaps, int memory_fd, uint64_t time_ns)
{
    for (ptrdiff_t i = arrlen(bitmaps->stubs) - 1; i >= 0; i--) {
        if (settle_stub(bitmaps, bitmaps->stubs[i], memory_fd, time_ns))
            arrdelswap(bitmaps->stubs, i);
    }
}

/* One that came and went within a tick is in the totals, and needs no record of its own. */
void bitmaps_flush(struct bitmaps *bitmaps)
{
    array_for_each (key, bitmaps->changed) {
        struct live_bitmap *bitmap = hmgetp_null(bitmaps->live, *key);

        if (!bitmap)
            continue;
        JOURNAL_WRITE(bitmaps->journal, RECORD_BITMAP, bitmap->record, NULL);
        bitmap->is_written = true;
    }
    array_clear(bitmaps->changed);
    accounts_flush(bitmaps->accounts);
}
