#include "symbols/r8_mapping.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/containers.h"
#include "base/input_file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

#define R8_ID(name) "com.android.tools.r8." name

static constexpr uint64_t MAX_MAPPING_SIZE = GIB;
static constexpr size_t MAX_INLINE_DEPTH = 1000;

/* A format version is 100 times its major number plus its minor one. Metadata that is newer than
 * the version in force is an ordinary comment. */
enum {
    VERSION_SYNTHESIZED = 100,
    VERSION_OUTLINES = 200,
    VERSION_RESIDUAL_SIGNATURES = 202,
    VERSION_LATEST = 204,
};

struct r8_field {
    struct r8_span name;
    char descriptor;
};

struct r8_class {
    const char *key; /* the obfuscated name */
    const char *name;
    const char *body, *body_end; /* its members' lines, each with a terminator */
    unsigned version;
    struct {
        char *key;
        struct r8_field *value;
    } *fields;
    struct {
        char *key;
        struct r8_method_line *value;
    } *methods;
};

struct r8_mapping {
    char *text;
    struct r8_class *classes;
    struct {
        const char *key; /* a class's original name */
        const char *metadata;
        const char *name; /* NULL until it is first asked for */
    } *source_files;
    stbds_string_arena strings;
};

struct reader {
    struct r8_mapping *mapping;
    const char *path;
    size_t line_number;
    unsigned version;
    struct r8_class *class;
    struct r8_line member; /* the latest of `class`, if it has any */
    size_t inline_depth;
};

static const char *get_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static bool has_id(const json_t *object, const char *id)
{
    return !strcmp(get_string(object, "id"), id);
}

/* --- Indexing the file */

static void read_version(struct reader *reader, const char *metadata)
{
    json_t *object = r8_parse_metadata(metadata);

    if (has_id(object, R8_ID("mapping"))) {
        const char *name = get_string(object, "version");
        char *end;
        unsigned version = 100 * (uint8_t)strtoul(name, &end, 10);

        version += *end == '.' ? (uint8_t)strtoul(end + 1, NULL, 10) : 0;
        if (version > VERSION_LATEST && version != reader->version)
            log_warning("%s, line %zu: format version %.20s is newer than 2.4, so what it adds is "
                        "ignored",
                        reader->path, reader->line_number, name);
        reader->version = version;
    }
    json_decref(object);
}

static void index_metadata(struct reader *reader, const char *metadata)
{
    bool follows_class = reader->class && reader->member.type == R8_LINE_BLANK;

    if (strstr(metadata, R8_ID("mapping")))
        read_version(reader, metadata);
    else if (follows_class && strstr(metadata, "sourceFile"))
        shputs(reader->mapping->source_files,
               ((typeof(*reader->mapping->source_files)){reader->class->name, metadata, NULL}));
}

/* Terminates a part of `text`. A class's line is never parsed again. */
static const char *terminate_span(char *text, struct r8_span span)
{
    text[span.start - text + (ptrdiff_t)span.length] = '\0';
    return span.start;
}

static int index_class(struct reader *reader, char *text, const struct r8_line *line)
{
    const char *body = text + strlen(text);
    struct r8_class class = {
        .key = terminate_span(text, line->obfuscated),
        .name = terminate_span(text, line->name),
        .body = body,
        .body_end = body,
        .version = reader->version,
    };
    const char *other = r8_class_name(reader->mapping, class.key);

    /* Each run of R8 numbers its removed classes from 0, and one file may hold the mappings of an
     * app and of its desugared library. No frame or object has such a class. */
    if (other && strcmp(other, class.name) != 0 && !strstr(class.key, "R8$$REMOVED$$CLASS$$"))
        return log_error(-EINVAL,
                         "%s, line %zu: %.80s stands for both %.200s and %.200s. Give the mapping "
                         "of one build",
                         reader->path, reader->line_number, class.key, other, class.name);
    shputs(reader->mapping->classes, class);
    reader->class = shgetp(reader->mapping->classes, class.key);
    reader->member = (struct r8_line){};
    return 0;
}

static int report_syntax_error(const struct reader *reader, const char *cause, const char *text)
{
    return log_error(-EINVAL, "%s, line %zu cannot be read as part of an R8 mapping, as %s: %.80s",
                     reader->path, reader->line_number, cause, text + strspn(text, " \t"));
}

static int index_member(struct reader *reader, const char *text, const struct r8_line *line)
{
    if (!reader->class)
        return report_syntax_error(reader, "no class precedes this member", text);
    reader->inline_depth = r8_is_inlined_into(&reader->member, line) ? reader->inline_depth + 1 : 0;
    if (reader->inline_depth > MAX_INLINE_DEPTH)
        return log_error(-EINVAL, "%s, line %zu: methods are inlined deeper than the limit of %zu",
                         reader->path, reader->line_number, MAX_INLINE_DEPTH);
    reader->member = *line;
    return 0;
}

static int index_line(struct reader *reader, char *text)
{
    struct r8_line line;
    const char *cause = r8_parse_line(text, &line);

    /* A shell's prompt and command may stand above the mapping. */
    if (cause && !reader->class && !strstr(text, "->"))
        return 0;
    if (cause)
        return report_syntax_error(reader, cause, text);
    if (line.type == R8_LINE_CLASS)
        return index_class(reader, text, &line);
    if (reader->class)
        reader->class->body_end = text + strlen(text);
    if (line.metadata)
        index_metadata(reader, line.metadata);
    if (line.type == R8_LINE_FIELD || line.type == R8_LINE_METHOD)
        return index_member(reader, text, &line);
    return 0;
}

static int index_text(struct reader *reader, char *text, size_t size)
{
    const char *text_end = text + size;
    char separator = memchr(text, '\n', size) ? '\n' : '\r';
    int error = 0;

    while (text < text_end && !error) {
        char *end = strchrnul(text, separator);

        reader->line_number++;
        if (!*end && end < text_end)
            return log_error(-EINVAL, "%s, line %zu holds a NUL byte, which no R8 mapping does",
                             reader->path, reader->line_number);
        char *next = end + 1;
        for (*end = '\0'; end > text && isspace((unsigned char)end[-1]); end--)
            end[-1] = '\0';
        error = index_line(reader, text);
        text = next;
    }
    if (!error && !reader->class)
        return log_error(-EINVAL,
                         "%s holds no R8 mapping: no line is CLASS -> NAME:", reader->path);
    return error;
}

struct r8_mapping *r8_mapping_read(const char *path)
{
    struct r8_mapping *mapping = NEW(struct r8_mapping);
    struct reader reader = {.mapping = mapping, .path = path};
    size_t size;

    mapping->text = input_file_read_text(path, MAX_MAPPING_SIZE, &size);
    if (mapping->text && !index_text(&reader, mapping->text, size))
        return mapping;
    r8_mapping_free(mapping);
    return NULL;
}

static void free_members(struct r8_class *class)
{
    map_for_each (field, class->fields)
        arrfree(field->value);
    map_for_each (method, class->methods) {
        array_for_each (line, method->value)
            json_decref(line->outline_positions);
        arrfree(method->value);
    }
    shfree(class->fields);
    shfree(class->methods);
}

void r8_mapping_free(struct r8_mapping *mapping)
{
    if (!mapping)
        return;
    map_for_each (class, mapping->classes)
        free_members(class);
    shfree(mapping->classes);
    shfree(mapping->source_files);
    stbds_strreset(&mapping->strings);
    free(mapping->text);
    free(mapping);
}

/* --- Looking up */

#define for_each_body_line(text, class) \
    for (const char *text = (class)->body; text < (class)->body_end; text += strlen(text) + 1)

const char *r8_class_name(struct r8_mapping *mapping, const char *obfuscated)
{
    const struct r8_class *class = shgetp_null(mapping->classes, obfuscated);

    return class ? class->name : NULL;
}

const char *r8_find_source_file(struct r8_mapping *mapping, const char *original_class)
{
    auto file = shgetp_null(mapping->source_files, original_class);

    if (file && !file->name) {
        json_t *object = r8_parse_metadata(file->metadata);
        const char *name = has_id(object, "sourceFile") ? get_string(object, "fileName") : "";

        file->name = stbds_stralloc(&mapping->strings, (char *)name);
        json_decref(object);
    }
    return file && *file->name ? file->name : NULL;
}

static char get_descriptor(struct r8_span type_name)
{
    static const char *const primitives[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
                                             "Iint",     "Jlong", "Ffloat", "Ddouble"};

    for (size_t i = 0; i < COUNT_OF(primitives); i++) {
        const char *name = primitives[i] + 1;

        if (r8_is_same_span(type_name, (struct r8_span){name, strlen(name)}))
            return primitives[i][0];
    }
    return 'L';
}

static struct r8_field *add_field(struct r8_class *class, const struct r8_line *line)
{
    char *key = r8_copy_span(line->obfuscated);
    struct r8_field *fields = shget(class->fields, key);
    struct r8_span name = line->name;
    /* A field that class merging moved here has its original class in front. */
    const char *dot = memrchr(name.start, '.', name.length);

    if (dot)
        name = (struct r8_span){dot + 1, (size_t)(name.start + name.length - dot - 1)};
    arrput(fields, ((struct r8_field){name, get_descriptor(line->type_name)}));
    shput(class->fields, key, fields);
    free(key);
    return &arrlast(fields);
}

/* R8 may change a field's type, as when it makes an enum an int. */
static void apply_field_metadata(struct r8_field *field, const char *metadata)
{
    json_t *object = r8_parse_metadata(metadata);
    const char *signature = get_string(object, "signature");

    if (has_id(object, R8_ID("residualsignature")) && *signature)
        field->descriptor = (char)(*signature == '[' ? 'L' : *signature);
    json_decref(object);
}

static void parse_fields(struct r8_class *class)
{
    struct r8_field *field = NULL;

    sh_new_strdup(class->fields);
    for_each_body_line(text, class)
    {
        struct r8_line line;

        r8_parse_line(text, &line);
        if (line.type == R8_LINE_FIELD)
            field = add_field(class, &line);
        else if (line.type == R8_LINE_METHOD)
            field = NULL;
        else if (line.metadata && field && class->version >= VERSION_RESIDUAL_SIGNATURES)
            apply_field_metadata(field, line.metadata);
    }
}

/* Returns an array of characters, with no terminator. */
static char *join_field_names(const struct r8_field *fields, char descriptor)
{
    char *names = NULL;

    array_for_each (field, fields) {
        if (descriptor && descriptor != field->descriptor)
            continue;
        if (names)
            arrput(names, '|');
        array_append(names, field->name.start, field->name.length);
    }
    return names;
}

const char *r8_find_field_name(struct r8_mapping *mapping, const char *class_name,
                               const char *field, char descriptor)
{
    struct r8_class *class = shgetp_null(mapping->classes, class_name);

    if (!class)
        return NULL;
    if (!class->fields)
        parse_fields(class);
    const struct r8_field *fields = shget(class->fields, field);
    /* Before version 2.2 a mapping does not say that a field's type was changed. */
    char *names = join_field_names(fields, descriptor) ?: join_field_names(fields, 0);
    if (!names)
        return NULL;
    arrput(names, '\0');
    const char *result = stbds_stralloc(&mapping->strings, names);
    arrfree(names);
    return result;
}

static struct r8_method_line *add_method_line(struct r8_class *class, const struct r8_line *line)
{
    char *key = r8_copy_span(line->obfuscated);
    struct r8_method_line *lines = shget(class->methods, key);
    struct r8_method_line added = {.syntax = *line};

    /* What is said of the method may stand under one that was inlined into it. */
    if (lines && line->original_range.is_one_number &&
        r8_is_inlined_into(&arrlast(lines).syntax, line)) {
        added.is_synthesized = arrlast(lines).is_synthesized;
        added.is_outline = arrlast(lines).is_outline;
    }
    arrput(lines, added);
    shput(class->methods, key, lines);
    free(key);
    return &arrlast(lines);
}

/* rewriteFrame is not read. R8 writes it only for a NullPointerException, and no stack of ours is
 * that of one. */
static void apply_method_metadata(struct r8_method_line *line, const char *metadata,
                                  unsigned version)
{
    json_t *object = r8_parse_metadata(metadata);

    if (version >= VERSION_SYNTHESIZED && has_id(object, R8_ID("synthesized")))
        line->is_synthesized = true;
    if (version >= VERSION_OUTLINES && has_id(object, R8_ID("outline")))
        line->is_outline = true;
    if (version >= VERSION_OUTLINES && has_id(object, R8_ID("outlineCallsite")) &&
        !line->outline_positions)
        line->outline_positions = json_incref(json_object_get(object, "positions"));
    json_decref(object);
}

static void parse_methods(struct r8_class *class)
{
    struct r8_method_line *method = NULL;

    sh_new_strdup(class->methods);
    for_each_body_line(text, class)
    {
        struct r8_line line;

        r8_parse_line(text, &line);
        if (line.type == R8_LINE_METHOD)
            method = add_method_line(class, &line);
        else if (line.type == R8_LINE_FIELD)
            method = NULL;
        else if (line.metadata && method)
            apply_method_metadata(method, line.metadata, class->version);
    }
}

const struct r8_method_line *r8_find_method_lines(struct r8_mapping *mapping,
                                                  const char *class_name, const char *method)
{
    struct r8_class *class = shgetp_null(mapping->classes, class_name);

    if (!class)
        return NULL;
    if (!class->methods)
        parse_methods(class);
    return shget(class->methods, method);
}
