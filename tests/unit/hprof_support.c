#include "hprof_support.h"

#include <unistd.h>

struct hprof_writer write_basic_classes(int version, unsigned id_size)
{
    struct hprof_writer writer = hprof_writer_new(version, id_size);

    write_class(&writer, (struct written_class){OBJECT, .name = "java/lang/Object", .size = 8});
    write_class(&writer, (struct written_class){ARRAY, OBJECT, .name = "[Ljava/lang/Object;"});
    write_class(&writer, (struct written_class){
                             NODE, OBJECT, 0, "a/Node", 24,
                             FIELDS(REF("left", 0), {"n", TYPE_INT, 0}, REF("right", 0)), NULL});
    write_class(&writer, (struct written_class){REFERENCE, OBJECT, 0, "java/lang/ref/Reference", 16,
                                                FIELDS(REF("referent", 0)), NULL});
    write_class(&writer, (struct written_class){WEAK, REFERENCE, 0, "a/Entry", 24,
                                                FIELDS(REF("referent", 0)), NULL});
    for (uint64_t class = OBJECT; class <= WEAK; class += 0x100)
        write_root(&writer, STICKY_CLASS, class, 0, 0);
    return writer;
}

void write_node(struct hprof_writer *writer, uint64_t id, uint64_t left, uint64_t right)
{
    write_instance(writer, id, NODE, FIELDS(REF("", left), {"", TYPE_INT, 0}, REF("", right)));
}

void discard_stderr(void)
{
    cr_assert_not_null(freopen("/dev/null", "w", stderr));
}

struct analysis *analyse_bytes(const uint8_t *bytes, size_t size, struct analysis_options options)
{
    int fd = memory_file(bytes, size);
    struct dump_file *file = dump_file_open(path_of_fd(fd));

    close(fd);
    return file ? analysis_new(file, options) : NULL;
}

struct analysis *analyse_written(struct hprof_writer *writer, struct analysis_options options)
{
    uint8_t *bytes = hprof_writer_finish(writer);
    struct analysis *analysis = analyse_bytes(bytes, arrlenu(bytes), options);

    arrfree(bytes);
    cr_assert_not_null(analysis);
    cr_assert_null(analysis->dump->problem, "%s", analysis->dump->problem);
    return analysis;
}

json_t *render_json(struct analysis *analysis)
{
    char *text;
    size_t size;
    FILE *out = must_open_text(&text, &size);

    hprof_json(out, analysis, &(struct hprof_options){0});
    fclose(out);
    json_t *json = json_loads(text, 0, NULL);
    cr_assert_not_null(json, "%s", text);
    free(text);
    analysis_free(analysis);
    return json;
}

void expect_json(json_t *json, const char *where, const char *expected)
{
    char *keys = must_strdup(where);

    for (char *rest = keys, *key; (key = strsep(&rest, "."));)
        json = json_is_array(json) ? json_array_get(json, strtoul(key, NULL, 10))
                                   : json_object_get(json, key);
    char *found = json ? json_dumps(json, JSON_ENCODE_ANY) : must_strdup("nothing");
    for (char *quote = found; (quote = strchr(quote, '"'));)
        *quote = '\'';
    cr_expect_str_eq(found, expected, "%s is %s, not %s", where, found, expected);
    free(found);
    free(keys);
}

char *render_text(struct analysis *analysis)
{
    char *text;
    size_t size;
    FILE *out = must_open_text(&text, &size);

    hprof_text(out, analysis, &(struct hprof_options){.max_rows = SIZE_MAX});
    fclose(out);
    return text;
}

void write_holder(struct hprof_writer *writer, uint64_t id, const char *name,
                  const struct written_field *statics)
{
    write_class(writer, (struct written_class){id, OBJECT, .name = name, .statics = statics});
    write_root(writer, STICKY_CLASS, id, 0, 0);
}

void write_object(struct hprof_writer *writer, uint64_t id, const char *class_name,
                  const struct written_field *fields)
{
    uint64_t class_id = id + CLASS_ID_DISTANCE;

    write_class(writer, (struct written_class){class_id, OBJECT, 0, class_name, 16, fields, NULL});
    write_root(writer, STICKY_CLASS, class_id, 0, 0);
    write_instance(writer, id, class_id, fields);
}
