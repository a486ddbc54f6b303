#include "space/saved_zip.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <minizip/unzip.h>
#include <sys/param.h>

#include "base/input_file.h"
#include "base/log.h"
#include "base/text.h"

struct archive {
    unzFile zip;
    struct saved_file *file;
    const struct saved_input *input;
    saved_entry_reader *read_entry;
    uint64_t max_inflated_size; /* of all the entries that are read */
    uint64_t inflated_size;
    struct {
        char *key;
        size_t value;
    } *tombstone_indexes; /* by entry name, without ".pb" */
};

bool is_zip_archive(const struct saved_input *input)
{
    return input->size >= 4 &&
           (!memcmp(input->data, "PK\3\4", 4) || !memcmp(input->data, "PK\5\6", 4));
}

static void *open_memory(void *opaque, const void *, int)
{
    const struct saved_input *input = opaque;

    return fmemopen(input->data, input->size, "r");
}

/* A bugreport has thousands of other entries, many of them binary. */
static bool may_hold_map(const char *entry_name)
{
    static const char *const patterns[] = {"*tombstone*", "*bugreport*.txt", "dumpstate*.txt",
                                           "*logcat*",    "*maps",           "*maps*.txt",
                                           "*showmap*",   "*bugreport*.zip"};
    const char *file_name = text_base_name(entry_name);

    /* The archiver of macOS adds an entry of metadata for each file. */
    if (text_starts_with(file_name, "._"))
        return false;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (!fnmatch(patterns[i], file_name, FNM_CASEFOLD))
            return true;
    }
    return false;
}

/* Returns the current entry's bytes for the caller to free, or NULL with `*problem` set. */
static char *inflate_entry(unzFile zip, const unz_file_info64 *info, const char **problem)
{
    size_t size = (size_t)info->uncompressed_size;

    *problem = "is encrypted";
    if (info->flag & 1)
        return NULL;
    *problem = "has a damaged header or a compression method other than deflate";
    if ((info->compression_method && info->compression_method != Z_DEFLATED) ||
        unzOpenCurrentFile(zip) != UNZ_OK)
        return NULL;
    char *data = must_realloc(NULL, size + 1);
    int read_size = unzReadCurrentFile(zip, data, (unsigned)size);
    if (unzCloseCurrentFile(zip) != UNZ_OK || read_size < 0 || (size_t)read_size != size) {
        *problem = "is damaged: its data does not match its size and CRC";
        free(data);
        return NULL;
    }
    data[size] = '\0';
    return data;
}

/* From Android 12, each crash is stored as both tombstone_NN and tombstone_NN.pb. The second is
 * dropped if it is the same crash, unless only the second is intact. */
static void drop_duplicate_tombstone(struct archive *archive, const char *entry_name)
{
    struct saved_map *maps = archive->file->maps, *added = &arrlast(maps);
    size_t length = strlen(entry_name) - (text_ends_with(entry_name, ".pb") ? strlen(".pb") : 0);
    char *stem = must_format("%.*s", (int)length, entry_name);
    ptrdiff_t slot = shgeti(archive->tombstone_indexes, stem);
    struct saved_map *earlier = slot < 0 ? NULL : &maps[archive->tombstone_indexes[slot].value];

    if (!earlier) {
        shput(archive->tombstone_indexes, stem, arrlenu(maps) - 1);
    } else if (earlier->crash_time && added->crash_time &&
               !strcmp(earlier->crash_time, added->crash_time)) {
        struct saved_map duplicate = arrpop(maps);

        if (!duplicate.error && (earlier->error || (earlier->warning && !duplicate.warning))) {
            saved_map_free(earlier);
            *earlier = duplicate;
        } else {
            saved_map_free(&duplicate);
        }
    }
    free(stem);
}

/* Before Android 10 a tombstone states no time, but dumpstate keeps the time of its file. */
static void set_default_crash_time(struct saved_map *map, const tm_unz *time)
{
    if (map->is_tombstone && !map->crash_time)
        map->crash_time =
            must_format("%04u-%02u-%02u %02u:%02u:%02u", (unsigned)time->tm_year,
                        (unsigned)time->tm_mon + 1, (unsigned)time->tm_mday,
                        (unsigned)time->tm_hour, (unsigned)time->tm_min, (unsigned)time->tm_sec);
}

static int read_archive(struct archive *archive);

/* Xiaomi's bugreport wraps dumpstate's archive in another. Both count towards one size limit. */
static int read_nested_archive(struct archive *outer, const struct saved_input *entry)
{
    struct archive nested = {.file = outer->file,
                             .input = entry,
                             .read_entry = outer->read_entry,
                             .max_inflated_size = outer->max_inflated_size,
                             .inflated_size = outer->inflated_size};

    if (outer->input->entry_name)
        return log_error(-EINVAL, "%s is a zip archive nested deeper than the limit of 1 level",
                         entry->path);
    int error = read_archive(&nested);
    outer->inflated_size = nested.inflated_size;
    return error;
}

static int add_entry_maps(struct archive *archive, const unz_file_info64 *info, const char *name)
{
    const char *problem;
    int error = 0;
    char *path = must_format("%s, entry %s", archive->input->path, name);
    char *data = inflate_entry(archive->zip, info, &problem);
    size_t earlier_count = arrlenu(archive->file->maps);

    if (data) {
        struct saved_input entry = {data, (size_t)info->uncompressed_size, path, name};

        if (is_zip_archive(&entry))
            error = read_nested_archive(archive, &entry);
        else
            archive->read_entry(archive->file, &entry);
    } else {
        struct saved_map damaged = {.snapshot = snapshot_new(),
                                    .origin = must_strdup(name),
                                    .error = must_format("%s %s", path, problem)};

        saved_file_add_map(archive->file, &damaged);
    }
    if (arrlenu(archive->file->maps) == earlier_count + 1) {
        if (strstr(name, "tombstone"))
            set_default_crash_time(&arrlast(archive->file->maps), &info->tmu_date);
        drop_duplicate_tombstone(archive, name);
    }
    free(data);
    free(path);
    return error;
}

static int read_entries(struct archive *archive)
{
    const char *path = archive->input->path;
    unz_global_info64 directory;

    unzGetGlobalInfo64(archive->zip, &directory);
    for (uint64_t index = 0; index < directory.number_entry; index++) {
        unz_file_info64 info;
        char name[PATH_MAX] = "";
        int status = index ? unzGoToNextFile(archive->zip) : unzGoToFirstFile(archive->zip);

        if (status == UNZ_OK)
            status = unzGetCurrentFileInfo64(archive->zip, &info, name, sizeof(name) - 1, NULL, 0,
                                             NULL, 0);
        if (status != UNZ_OK)
            return log_error(-EINVAL, "%s: record %" PRIu64 " of the zip directory is damaged",
                             path, index + 1);
        if (!may_hold_map(name))
            continue;
        if (info.uncompressed_size > archive->max_inflated_size - archive->inflated_size)
            return log_error(-EFBIG,
                             "%s inflates to more than the limit of %s at entry %s; if you trust "
                             "it, unzip it first",
                             path, format_size(archive->max_inflated_size).text, name);
        archive->inflated_size += info.uncompressed_size;
        int error = add_entry_maps(archive, &info, name);
        if (error)
            return error;
    }
    return 0;
}

static int read_archive(struct archive *archive)
{
    const struct saved_input *input = archive->input;
    zlib_filefunc64_def functions;

    fill_fopen64_filefunc(&functions);
    functions.zopen64_file = open_memory;
    functions.opaque = (void *)input;
    archive->zip = unzOpen2_64(input->path, &functions);
    if (!archive->zip)
        return log_error(-EINVAL,
                         "%s is a cut or damaged zip archive: no directory ends at offset %zu",
                         input->path, input->size);
    sh_new_arena(archive->tombstone_indexes);
    int error = read_entries(archive);
    shfree(archive->tombstone_indexes);
    unzClose(archive->zip);
    return error;
}

int saved_zip_read(struct saved_file *file, const struct saved_input *input,
                   saved_entry_reader *read_entry)
{
    uint64_t bomb_size = FREE_INFLATED_SIZE + (uint64_t)input->size * MOST_INFLATION;
    struct archive archive = {.file = file,
                              .input = input,
                              .read_entry = read_entry,
                              .max_inflated_size = MIN(bomb_size, SAVED_FILE_MAX_SIZE)};
    int error = read_archive(&archive);

    if (!file->absence_reason)
        file->absence_reason = "no entry of the zip archive is a tombstone, a maps file or a "
                               "bugreport that has one";
    return error;
}
