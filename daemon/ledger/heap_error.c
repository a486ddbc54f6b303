#include "ledger/heap_error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    CHUNK_ALLOCATED = 1
};

struct scudo_header {
    bool known;
    unsigned state;
    enum heap_origin origin;
};

static const char *const state_names[] = {"available", "allocated", "quarantined", "not valid"};
static const char *const origin_names[] = {"malloc", "new", "new[]", "memalign"};

static unsigned scudo_alignment(const struct release *release, const struct abi *abi)
{
    return release->chunk_format == CHUNK_FORMAT_ANDROID_SCUDO ? 16 : 2U * abi->word_size;
}

static struct scudo_header decode_header(const struct release *release, const struct abi *abi)
{
    /* The header is one word at the start of an aligned slot before the block. */
    uint64_t word = release->words_below[scudo_alignment(release, abi) == 16 ? 0 : 1];
    unsigned shift = release->chunk_format == CHUNK_FORMAT_OLD_SCUDO ? 44 : 8;

    return (struct scudo_header){
        .known = release->chunk_format != CHUNK_FORMAT_NONE && release->has_header,
        .state = word >> shift & 3,
        .origin = (enum heap_origin)(word >> (shift + 2) & 3),
    };
}

[[gnu::format(printf, 2, 3)]] static void say(struct heap_verdict *verdict, const char *format, ...)
{
    size_t used = strlen(verdict->explanation);
    va_list args;

    va_start(args, format);
    vsnprintf(verdict->explanation + used, sizeof(verdict->explanation) - used, format, args);
    va_end(args);
}

static void explain_live_block(struct heap_verdict *verdict, const struct release *release,
                               struct scudo_header header)
{
    enum heap_origin origin = release->function->origin;
    bool origins_agree = header.origin == origin || header.origin == ORIGIN_MEMALIGN;
    bool intact = header.known && header.state == CHUNK_ALLOCATED;

    verdict->kind = HEAP_ERROR_MISMATCHED_FREE;
    if (intact && !origins_agree) {
        say(verdict, "a block that came from %s (origin mismatch)", origin_names[header.origin]);
        verdict->header_proves_it = true;
    } else if (release->function->operation == HEAP_RELEASE && release->request.size &&
               release->request.size != release->block.size) {
        say(verdict, "a block of %" PRIu64 " bytes, but told %" PRIu64 " (size mismatch)",
            release->block.size, release->request.size);
    } else {
        verdict->kind = HEAP_ERROR_CORRUPTION;
        say(verdict, "a live block, but the heap around it has been overwritten");
    }
}

static void explain_stray_pointer(struct heap_verdict *verdict, const struct release *release,
                                  const struct blocks *blocks, bool saw_every_block)
{
    uint64_t start;

    verdict->kind = HEAP_ERROR_INVALID_FREE;
    verdict->block = blocks_around(blocks, release->request.pointer, &start);
    if (verdict->block.account)
        say(verdict, "a pointer %" PRIu64 " bytes into a live block",
            release->request.pointer - start);
    else if (saw_every_block)
        say(verdict, "a pointer that is not a live block");
    else
        say(verdict, "a pointer that the allocator rejected; it is no live block made while "
                     "recording");
}

struct heap_verdict heap_error_explain(const struct release *release, const struct abi *abi,
                                       const struct blocks *blocks, bool saw_every_block)
{
    struct heap_verdict verdict = {.block = release->block};
    struct scudo_header header = decode_header(release, abi);

    say(&verdict, "%s was given ", heap_function_name(release->function));
    if (release->block.account) {
        explain_live_block(&verdict, release, header);
    } else if (release->first.address) {
        verdict.kind = HEAP_ERROR_DOUBLE_FREE;
        verdict.block = release->first.block;
        say(&verdict, "a block that had already been freed");
    } else {
        explain_stray_pointer(&verdict, release, blocks, saw_every_block);
    }

    if (release->request.pointer % scudo_alignment(release, abi)) {
        say(&verdict, " (misaligned pointer)");
        verdict.header_proves_it = release->chunk_format != CHUNK_FORMAT_NONE;
    } else if (header.known && header.state != CHUNK_ALLOCATED) {
        say(&verdict, " (Scudo's chunk state is %s)", state_names[header.state]);
        verdict.header_proves_it = true;
    }
    return verdict;
}
