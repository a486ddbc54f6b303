#include "space/saved.h"

#include <errno.h>

#include "base/input_file.h"
#include "base/log.h"
#include "space/saved_text.h"
#include "space/saved_zip.h"
#include "space/tombstone_proto.h"

static void read_unzipped_input(struct saved_file *file, const struct saved_input *input)
{
    if (is_tombstone_proto(input))
        tombstone_proto_read(file, input);
    else
        saved_text_read(file, input);
}

static size_t count_lines(const struct saved_input *input)
{
    size_t count = input->size && input->data[input->size - 1] != '\n';

    for (size_t i = 0; i < input->size; i++)
        count += input->data[i] == '\n';
    return count;
}

static int report_absence(const struct saved_file *file, const struct saved_input *input,
                          size_t line_count)
{
    if (file->absence_reason)
        return log_error(-EINVAL, "%s holds no memory map: %s", input->path, file->absence_reason);
    if (!line_count)
        return log_error(-EINVAL, "%s holds no memory map: it is empty, without even a line 1",
                         input->path);
    return log_error(-EINVAL, "%s holds no memory map in its %zu line%s; line 1 is: %.*s",
                     input->path, line_count, plural(line_count), MAX_QUOTE_LENGTH, input->data);
}

int saved_file_parse(struct saved_file *file, const struct saved_input *input)
{
    size_t line_count = count_lines(input);
    int error = 0;

    *file = (struct saved_file){0};
    if (is_zip_archive(input))
        error = saved_zip_read(file, input, read_unzipped_input);
    else
        read_unzipped_input(file, input);
    if (error)
        return error;
    if (file->has_too_many_maps)
        return log_error(-E2BIG, "%s holds more than the limit of %s memory maps", input->path,
                         format_count(SAVED_FILE_MAX_MAP_COUNT).text);
    return file->maps ? 0 : report_absence(file, input, line_count);
}

int saved_file_load(struct saved_file *file, const char *path)
{
    struct saved_input input = {.path = path};

    *file = (struct saved_file){0};
    input.data = input_file_read_text(path, SAVED_FILE_MAX_SIZE, &input.size);
    if (!input.data)
        return -EINVAL;
    int error = saved_file_parse(file, &input);
    free(input.data);
    return error;
}
