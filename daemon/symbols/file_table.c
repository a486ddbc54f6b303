#include "symbols/file_table.h"

#include <dwarf.h>
#include <string.h>

#include "base/containers.h"

void file_table_read_version_4(struct file_table *table, struct byte_reader reader)
{
    /* Directory 0 is that of the compilation, and there is no file 0. */
    arrput(table->directories, (struct file_entry){0});
    arrput(table->files, (struct file_entry){0});
    for (const char *name; *(name = read_string(&reader));)
        arrput(table->directories, (struct file_entry){.name = name});
    for (const char *name; *(name = read_string(&reader));) {
        struct file_entry file = {.name = name, .directory_index = read_uleb128(&reader)};

        arrput(table->files, file);
        /* Its modification time and its size. */
        read_uleb128(&reader);
        read_uleb128(&reader);
    }
}

struct field {
    const char *text;
    uint64_t number;
};

static struct field read_field(struct byte_reader *reader, uint64_t form,
                               const struct dwarf_image *image, size_t offset_size)
{
    const struct section *strings =
        &image->sections[form == DW_FORM_strp ? DWARF_STR : DWARF_LINE_STR];
    struct field field = {0};

    switch (form) {
    case DW_FORM_string:
        return (struct field){.text = read_string(reader)};
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        /* The image's string sections end with a terminator. */
        field.number = read_unsigned(reader, offset_size);
        if (field.number < strings->size)
            field.text = (const char *)strings->bytes + field.number;
        return field;
    case DW_FORM_udata:
        return (struct field){.number = read_uleb128(reader)};
    case DW_FORM_data1:
        return (struct field){.number = read_unsigned(reader, 1)};
    case DW_FORM_data2:
        return (struct field){.number = read_unsigned(reader, 2)};
    case DW_FORM_data4:
        return (struct field){.number = read_unsigned(reader, 4)};
    case DW_FORM_data8:
        return (struct field){.number = read_unsigned(reader, 8)};
    case DW_FORM_data16:
        byte_reader_skip(reader, 16);
        return field;
    case DW_FORM_block:
        byte_reader_skip(reader, read_uleb128(reader));
        return field;
    default:
        reader->has_failed = true;
        return field;
    }
}

/* A list says first which fields each of its entries has, and in which form. */
static struct file_entry *read_list(struct byte_reader *reader, const struct dwarf_image *image,
                                    size_t offset_size)
{
    uint64_t field_count = read_unsigned(reader, 1);
    struct file_entry *entries = NULL;
    struct {
        uint64_t content, form;
    } formats[UINT8_MAX];

    for (uint64_t i = 0; i < field_count; i++) {
        formats[i].content = read_uleb128(reader);
        formats[i].form = read_uleb128(reader);
    }
    uint64_t entry_count = read_uleb128(reader);
    while (field_count && arrlenu(entries) < entry_count && !reader->has_failed) {
        struct file_entry entry = {0};

        for (uint64_t i = 0; i < field_count; i++) {
            struct field field = read_field(reader, formats[i].form, image, offset_size);

            if (formats[i].content == DW_LNCT_path)
                entry.name = field.text;
            else if (formats[i].content == DW_LNCT_directory_index)
                entry.directory_index = field.number;
        }
        if (!reader->has_failed)
            arrput(entries, entry);
    }
    return entries;
}

void file_table_read_version_5(struct file_table *table, struct byte_reader reader,
                               const struct dwarf_image *image, size_t offset_size)
{
    table->directories = read_list(&reader, image, offset_size);
    table->files = read_list(&reader, image, offset_size);
}

void file_table_free(struct file_table *table)
{
    array_for_each (file, table->files)
        free(file->path);
    arrfree(table->files);
    arrfree(table->directories);
}

/* For the caller to free. `directory` may be NULL. */
static char *join_path(const char *directory, const char *path)
{
    if (!directory || !*directory || *path == '/')
        return must_strdup(path);
    return must_format("%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/",
                       path);
}

const char *file_table_get_path(struct file_table *table, uint64_t file_index)
{
    struct file_entry *file = file_index < arrlenu(table->files) ? &table->files[file_index] : NULL;

    if (!file || !file->name || file->directory_index >= arrlenu(table->directories))
        return NULL;
    if (file->path)
        return file->path;
    const char *directory = table->directories[file->directory_index].name;
    char *partial_path = join_path(directory, file->name);
    /* In version 5, directory 0 repeats that of the compilation. */
    bool is_complete = directory && !file->directory_index;

    file->path = join_path(is_complete ? NULL : table->build_directory, partial_path);
    free(partial_path);
    return file->path;
}
