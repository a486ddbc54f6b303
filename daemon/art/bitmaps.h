/* A process's live bitmaps. Their bytes are part of the native or the Java heap, never on top. */
#pragma once

#include "art/bitmap_layout.h"
#include "ledger/accounts.h"

struct bitmaps {
    struct journal *journal;
    struct accounts *accounts;
    uint32_t process;
    enum storage newest_storage;
    /* By the address of the android::Bitmap, or of the Java array. */
    struct live_bitmap {
        uint64_t key;
        struct bitmap_record record;
        uint32_t account;
        bool is_written;
    } *live;
    uint64_t *changed;
    /* Tiny arrays that may turn out to be NativeBitmap's stubs. */
    struct stub {
        uint64_t array;
        uint64_t until_ns;
    } *stubs;
};

void bitmaps_init(struct bitmaps *bitmaps, struct journal *journal, uint32_t process);
void bitmaps_clear(struct bitmaps *bitmaps);

/* Nothing happens if `key` is live already. `origin` gives the stack, thread and time. */
void bitmaps_add(struct bitmaps *bitmaps, uint64_t key, enum storage storage,
                 struct bitmap_shape shape, const struct runtime_call *origin);
/* Nothing happens if it is not live, so a release may come twice. */
void bitmaps_remove(struct bitmaps *bitmaps, uint64_t key);
/* The pixels stay where they are, so the bytes do not change. */
void bitmaps_reshape(struct bitmaps *bitmaps, uint64_t key, struct bitmap_shape shape);

/* Looks at the possible stubs through a descriptor of the process's memory. */
void bitmaps_find_stubs(struct bitmaps *bitmaps, int memory_fd, uint64_t time_ns);
void bitmaps_flush(struct bitmaps *bitmaps);
