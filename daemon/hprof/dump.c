#include "hprof/dump.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/log.h"
#include "hprof/classes.h"
#include "hprof/index.h"
#include "hprof/scan.h"
#include "proc/proc.h"

/* This also keeps the numbers of objects and references within 32 bits. */
#define MOST_MEMORY (sizeof(size_t) == 4 ? 2 * GIB : 31 * GIB)
/* Real dumps need less than twenty times their gzipped size. */
#define PACKED_ALLOWANCE (128 * MIB)
#define PACKED_RATIO 100

static uint64_t packed_limit(const struct dump_file *file)
{
    return file->packed_size ? PACKED_ALLOWANCE + PACKED_RATIO * file->packed_size : UINT64_MAX;
}

/* On a phone, taking more than is available would get the app that is being examined killed. */
static uint64_t memory_limit(const struct dump_file *file)
{
    char *figures = read_whole_file("/proc/meminfo", NULL);
    long long available = proc_number_in(figures, "MemAvailable");
    uint64_t limit = available > 0 ? MIN((uint64_t)available * KIB, MOST_MEMORY) : MOST_MEMORY;
    struct rlimit space;

    free(figures);
    if (!getrlimit(RLIMIT_AS, &space))
        limit = MIN(limit, space.rlim_cur / 4 * 3);
    return MIN(limit, packed_limit(file));
}

bool dump_reserve(struct dump *dump, uint64_t bytes)
{
    dump->memory_needed += bytes;
    if (dump->memory_needed > dump->memory_limit && !dump->is_refused) {
        dump->is_refused = true;
        log_error(0, "%s needs more than the limit of %s of memory; %s", dump->file->name,
                  format_size(dump->memory_limit).text,
                  dump->memory_limit == packed_limit(dump->file)
                      ? "if you trust it, gunzip it first"
                      : "read it on a larger, 64-bit machine");
    }
    return !dump->is_refused;
}

uint32_t dump_add_name(struct dump *dump, const char *text)
{
    arrput(dump->names, stralloc(&dump->text, (char *)text));
    return (uint32_t)arrlenu(dump->names) - 1;
}

int dump_compare_objects(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

int dump_compare_roots(const void *a, const void *b)
{
    const struct dump_root *first = a, *second = b;

    if (first->object != second->object)
        return COMPARE(first->object, second->object);
    return COMPARE(first->kind, second->kind) ?: COMPARE(first->thread, second->thread);
}

bool dump_damaged(struct dump *dump, uint64_t offset, const char *format, ...)
{
    char cause[128];
    va_list arguments;

    if (dump->problem)
        return false;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    dump->problem = must_format("%s at offset %" PRIu64, cause, offset);
    return false;
}

void dump_add_note(struct dump *dump, const char *kind, char *message)
{
    arrput(dump->notes, ((struct dump_note){kind, message, false}));
}

void dump_add_warning(struct dump *dump, const char *kind, char *message)
{
    arrput(dump->notes, ((struct dump_note){kind, message, true}));
}

static int read_header(struct dump *dump, uint64_t offset)
{
    struct dump_file *file = dump->file;
    const uint8_t *header = dump_file_at(file, offset, DUMP_HEADER_SIZE);
    size_t magic = strlen(DUMP_MAGIC);

    if (file->error)
        return file->error;
    if (memcmp(header, DUMP_MAGIC, magic) != 0)
        return log_error(-EINVAL, "%s is no heap dump: there is no \"JAVA PROFILE\" at offset 0",
                         file->name);
    if (file->size < DUMP_HEADER_SIZE)
        return log_error(-EINVAL, "%s is cut short at offset %" PRIu64, file->name, file->size);
    if (header[magic] < '1' || header[magic] > '3' || header[magic + 1])
        return log_error(-EINVAL, "%s has an unknown HPROF version at offset %" PRIu64, file->name,
                         offset + magic);
    if (file->size > LARGEST_DUMP)
        return log_error(-EFBIG, "%s holds more than the limit of %s", file->name,
                         format_size(LARGEST_DUMP).text);
    snprintf(dump->version, sizeof(dump->version), "1.0.%c", header[magic]);
    dump->is_android = header[magic] == '3';
    dump->time_ms = big_endian(header + DUMP_VERSION_SIZE + 4, 8);
    dump->id_size = (unsigned)big_endian(header + DUMP_VERSION_SIZE, 4);
    if (dump->id_size != 4 && dump->id_size != 8)
        return log_error(-EINVAL, "%s has ids of %u bytes, not 4 or 8, at offset %" PRIu64,
                         file->name, dump->id_size, offset + DUMP_VERSION_SIZE);
    return 0;
}

/* One reading of the file. `dump` is NULL after a message. */
struct attempt {
    struct dump *dump;
    struct scan_result scan;
};

/* The file stays open. */
static void discard_attempt(struct attempt *attempt)
{
    if (attempt->dump)
        attempt->dump->file = NULL;
    dump_free(attempt->dump);
    free(attempt->scan.ids);
    *attempt = (struct attempt){0};
}

static struct attempt scan_extent(struct dump_file *file, struct dump_extent extent,
                                  bool omits_array_data)
{
    struct attempt attempt = {.dump = NEW(struct dump)};

    attempt.dump->file = file;
    attempt.dump->memory_limit = memory_limit(file);
    attempt.dump->omits_array_data = omits_array_data;
    int error = read_header(attempt.dump, extent.header_offset);
    if (!error)
        attempt.scan = dump_scan(attempt.dump, extent);
    if (error || dump_has_failed(attempt.dump))
        discard_attempt(&attempt);
    return attempt;
}

static bool has_read_all(const struct attempt *attempt)
{
    return !attempt->dump->problem && attempt->scan.end_offset == attempt->dump->file->size;
}

/* Nothing marks a dump that KOOM has stripped, so what seems damaged is read again as one. Either
 * reading of the other format fails soon after the first primitive array. */
static struct attempt scan_first_dump(struct dump_file *file)
{
    constexpr uint32_t chance_object_count = 16;
    struct attempt plain = scan_extent(file, (struct dump_extent){0}, false);

    if (!plain.dump || has_read_all(&plain) || !plain.dump->is_android || file->is_tailored)
        return plain;
    struct attempt stripped = scan_extent(file, (struct dump_extent){0}, true);
    if (stripped.dump && !has_read_all(&stripped) &&
        stripped.dump->count <= plain.dump->count + chance_object_count) {
        discard_attempt(&stripped);
        return plain;
    }
    discard_attempt(&plain);
    return stripped;
}

static struct attempt scan_last_dump(struct dump_file *file)
{
    struct attempt attempt = scan_first_dump(file);

    if (!attempt.dump || !attempt.scan.end_offset)
        return attempt;
    struct dump_sequence sequence = extent_find_later_dumps(file, attempt.scan.end_offset);
    if (sequence.dump_count > 1) {
        discard_attempt(&attempt);
        attempt = scan_extent(file, sequence.last, false);
        if (!attempt.dump)
            return attempt;
        dump_add_warning(
            attempt.dump, "several_dumps",
            must_format("the file holds %u dumps; this is the last, at offset %" PRIu64,
                        sequence.dump_count, sequence.last.heap_offset));
    }
    if (sequence.unread_offset < file->size)
        dump_add_warning(attempt.dump, "trailing_data",
                         must_format("the %" PRIu64 " bytes from offset %" PRIu64
                                     " are no complete dump, and were not read",
                                     file->size - sequence.unread_offset, sequence.unread_offset));
    return attempt;
}

/* KOOM and `hprof-conv -z` remove the objects of the zygote and the boot image, but not their
 * roots. A whole dump lacks a few roots' objects at most. */
static void note_omissions(struct dump *dump)
{
    constexpr size_t usual_missing_count = 100;
    size_t missing_count = 0;

    array_for_each (root, dump->roots)
        missing_count += root->id && root->object == NO_OBJECT;
    dump->lacks_objects = !dump->problem && missing_count > usual_missing_count &&
                          missing_count > arrlenu(dump->roots) / 20;
    if (dump->omits_array_data || dump->file->is_tailored)
        dump_add_note(dump, "stripped_arrays",
                      must_format("%s removed the contents of arrays, so thread names, dex file "
                                  "names and duplicate bitmaps are unknown",
                                  dump->omits_array_data ? "KOOM" : "Tailor"));
    if (dump->lacks_objects)
        dump_add_note(
            dump, "missing_objects",
            must_format(
                "the objects of %s roots were removed from the dump, as KOOM and hprof-conv -z "
                "remove the zygote and image heaps; their references cannot be shown, so what only "
                "they hold seems unreachable, and retained sizes may be wrong",
                format_count(missing_count).text));
}

struct dump *dump_read(struct dump_file *file)
{
    struct attempt attempt = scan_last_dump(file);
    struct dump *dump = attempt.dump;

    if (dump && !dump->count)
        log_error(0, "%s holds no objects%s%s", file->name, dump->problem ? ": " : "",
                  dump->problem ?: "");
    if (!dump || !dump->count) {
        discard_attempt(&attempt);
        dump_file_close(file);
        return NULL;
    }
    dump_make_index(dump, attempt.scan.ids);
    dump_relate_classes(dump);
    note_omissions(dump);
    return dump;
}

void dump_keep_jni_roots(struct dump *dump)
{
    struct dump_root *kept = NULL;

    array_for_each (root, dump->roots) {
        if (root->kind == ROOT_JNI_GLOBAL && root->object != NO_OBJECT)
            arrput(kept, *root);
    }
    arrfree(dump->roots);
    dump->roots = kept;
}

/* stb_ds doubles an array as it grows, but gives a new one exactly the capacity that it needs. */
#define trim_array(array)                             \
    do {                                              \
        typeof(array) trimmed = NULL;                 \
        array_append(trimmed, array, arrlenu(array)); \
        arrfree(array);                               \
        (array) = trimmed;                            \
    } while (0)

void dump_trim_tables(struct dump *dump)
{
    trim_array(dump->classes);
    trim_array(dump->fields);
    trim_array(dump->names);
}

void dump_free(struct dump *dump)
{
    if (!dump)
        return;
    dump_drop_index(dump);
    free(dump->objects);
    arrfree(dump->classes);
    arrfree(dump->fields);
    arrfree(dump->roots);
    arrfree(dump->names);
    strreset(&dump->text);
    free(dump->problem);
    array_for_each (note, dump->notes)
        free(note->message);
    arrfree(dump->notes);
    dump_file_close(dump->file);
    free(dump);
}
