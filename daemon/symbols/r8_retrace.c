#include "symbols/r8_retrace.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/text.h"

/* Class merging gives dozens of lambdas one name, and a frame must stay readable. */
static constexpr size_t MAX_JOINED_FUNCTIONS = 8;

/* The lines of one method. Overloads and merged classes give several one obfuscated name. */
struct method {
    const struct r8_method_line *first, *end;
    bool is_synthesized, is_outline, has_inlined_code;
};

/* An inline chain that the frame may stand for. */
struct candidate {
    const struct method *method;
    const struct r8_method_line *innermost, *outermost;
    bool has_lines;
};

struct query {
    struct r8_mapping *mapping;
    const char *class_name; /* the original one */
    const char *obfuscated_file;
    uint64_t position; /* the obfuscated line or a dex pc, or 0 */
    /* The line of a method whose lines are not mapped. A position with no file may be a dex pc, so
     * this is then 0. */
    uint64_t unmapped_line;
    struct method *methods;
};

static const struct r8_method_line *find_outermost(const struct r8_method_line *line,
                                                   const struct r8_method_line *end)
{
    while (line + 1 < end && r8_is_inlined_into(&line->syntax, &line[1].syntax))
        line++;
    return line;
}

static struct method *split_methods(const struct r8_method_line *lines)
{
    const struct r8_method_line *end = lines ? lines + arrlen(lines) : NULL;
    struct method *methods = NULL;

    while (lines != end) {
        const struct r8_method_line *outermost = find_outermost(lines, end);

        if (!methods || !r8_is_same_span(lines[-1].syntax.signature, outermost->syntax.signature))
            arrput(methods, ((struct method){.first = lines}));
        arrlast(methods).has_inlined_code |= lines < outermost;
        lines = outermost + 1;
        arrlast(methods).end = lines;
        arrlast(methods).is_outline |= outermost->is_outline;
        arrlast(methods).is_synthesized |= outermost->is_synthesized || outermost->is_outline;
    }
    return methods;
}

static bool contains_position(const struct r8_method_line *line, uint64_t position)
{
    const struct r8_range *range = &line->syntax.obfuscated_range;

    return range->is_present && range->first <= position && position <= range->last;
}

static struct candidate *find_by_position(const struct query *query)
{
    struct candidate *candidates = NULL;

    array_for_each (method, query->methods) {
        const struct r8_method_line *line = method->first;

        while (line < method->end && !contains_position(line, query->position))
            line++;
        if (line < method->end)
            arrput(candidates,
                   ((struct candidate){method, line, find_outermost(line, method->end), true}));
    }
    return candidates;
}

static struct candidate *find_without_range(const struct query *query)
{
    struct candidate *candidates = NULL;

    array_for_each (method, query->methods) {
        for (const struct r8_method_line *line = method->first; line < method->end; line++) {
            if (!line->syntax.obfuscated_range.is_present)
                arrput(candidates, ((struct candidate){method, line, line, true}));
        }
    }
    return candidates;
}

/* Retrace takes a frame with no line for one at line 0, since Java omits a line only where a method
 * has no line table. Our compiled frames often lack a line that the method does have, so each
 * method is a candidate, and gives lines only if all of its code has the same. */
static struct candidate *find_without_position(const struct query *query)
{
    struct candidate *candidates = NULL;

    array_for_each (method, query->methods) {
        const struct r8_method_line *first = method->first, *last = method->end - 1;
        bool is_uniform =
            find_outermost(first, method->end) == last && !first->syntax.obfuscated_range.first;

        arrput(candidates,
               ((struct candidate){method, is_uniform ? first : last, last, is_uniform}));
    }
    return candidates;
}

/* At an outline's call site, moves the position to where the outlined code was. */
static void apply_outline_position(struct query *query, uint64_t outline_position)
{
    struct candidate *candidates = find_by_position(query);
    char key[24];

    snprintf(key, sizeof(key), "%" PRIu64, outline_position);
    array_for_each (candidate, candidates) {
        const json_t *positions = candidate->outermost->outline_positions;
        const json_t *position = json_object_get(positions, key);

        if (positions) {
            query->position = position ? (uint64_t)json_integer_value(position) : outline_position;
            break;
        }
    }
    arrfree(candidates);
}

/* Without a line, the frame may be in source code that was inlined into a synthesized method, as a
 * lambda's body is. To omit it would attribute that code to its caller. An outline's code
 * does belong to its caller. */
static bool can_omit_outermost(const struct candidate *candidate)
{
    const struct method *method = candidate->method;

    if (method->is_outline)
        return true;
    return method->is_synthesized && (candidate->has_lines || !method->has_inlined_code);
}

/* A bridge often has the name of the method that it calls, and has no frame to offer. */
static void drop_synthesized(struct candidate *candidates)
{
    size_t count = 0;

    array_for_each (candidate, candidates) {
        if (!can_omit_outermost(candidate) || candidate->innermost < candidate->outermost)
            candidates[count++] = *candidate;
    }
    if (count)
        stbds_header(candidates)->length = count;
}

/* Returns 0 unless there is exactly one such line. */
static uint64_t get_original_line(const struct query *query, const struct r8_line *line)
{
    uint64_t position = query->position;
    const struct r8_range *obfuscated = &line->obfuscated_range, *original = &line->original_range;

    if (!original->is_present)
        return obfuscated->is_present ? position : query->unmapped_line;
    if (original->first == original->last)
        return original->first;
    if (!position || original->last - original->first != obfuscated->last - obfuscated->first)
        return 0;
    return original->first + position - obfuscated->first;
}

/* A class with no sourceFile metadata is taken to be in the file named after its outermost class.
 */
static char *get_source_file(const struct query *query, const char *class_name)
{
    const char *recorded = r8_find_source_file(query->mapping, class_name);

    if (recorded)
        return must_strdup(recorded);
    const char *dot = strrchr(class_name, '.');
    const char *name = dot ? dot + 1 : class_name;
    int length = (int)strcspn(name, "$");
    bool is_kotlin = text_ends_with(query->obfuscated_file, ".kt");
    bool has_extension = strchr(query->obfuscated_file, '.');

    /* Kotlin compiles the top-level functions of Cart.kt into the class CartKt. */
    if ((is_kotlin || !has_extension) && length >= 2 && text_starts_with(name + length - 2, "Kt"))
        return must_format("%.*s.kt", length - 2, name);
    return must_format("%.*s.%s", length, name, is_kotlin ? "kt" : "java");
}

static struct r8_frame make_frame(const struct query *query, struct r8_span name, uint64_t line)
{
    char *method = r8_copy_span(name);
    struct r8_frame frame = {.function = method, .line = line};

    if (!strchr(method, '.')) {
        frame.function = must_format("%s.%s", query->class_name, method);
        free(method);
    }
    char *dot = strrchr(frame.function, '.');
    *dot = '\0';
    frame.file = get_source_file(query, frame.function);
    *dot = '.';
    return frame;
}

static void clear_frame(struct r8_frame *frame)
{
    free(frame->function);
    free(frame->file);
}

static size_t get_class_length(const char *function)
{
    return (size_t)(strrchr(function, '.') + 1 - function);
}

/* "a.Cart.add|remove|b.Shop.open": a class is left out where it repeats. */
static char *join_functions(const struct r8_frame *frames)
{
    struct {
        const char *key;
        bool value;
    } *seen = NULL;
    const char *previous = NULL;
    char *joined;
    size_t size;
    FILE *out = must_open_text(&joined, &size);

    array_for_each (frame, frames) {
        const char *function = frame->function;
        size_t length = get_class_length(function);
        bool is_same_class = previous && get_class_length(previous) == length &&
                             !strncmp(previous, function, length);

        if (shgeti(seen, function) >= 0)
            continue;
        shput(seen, function, true);
        if (shlenu(seen) > MAX_JOINED_FUNCTIONS)
            continue;
        fprintf(out, "%s%s", previous ? "|" : "", is_same_class ? function + length : function);
        previous = function;
    }
    if (shlenu(seen) > MAX_JOINED_FUNCTIONS)
        fprintf(out, "|[%zu more]", shlenu(seen) - MAX_JOINED_FUNCTIONS);
    fclose(out);
    shfree(seen);
    return joined;
}

/* The frame `depth` calls inside the outermost: with every candidate's name, and with a line only
 * if all agree on it. */
static struct r8_frame merge_frames(const struct query *query, const struct candidate *candidates,
                                    ptrdiff_t depth)
{
    struct r8_frame *frames = NULL;

    array_for_each (candidate, candidates) {
        const struct r8_line *line = &candidate->outermost[-depth].syntax;
        uint64_t number = candidate->has_lines ? get_original_line(query, line) : 0;

        arrput(frames, make_frame(query, line->name, number));
    }
    assert(frames);
    struct r8_frame merged = {join_functions(frames), must_strdup(frames->file), frames->line};
    array_for_each (frame, frames) {
        if (frame->line != merged.line || strcmp(frame->file, merged.file) != 0)
            merged.line = 0;
        clear_frame(frame);
    }
    arrfree(frames);
    return merged;
}

/* An inlined frame is given only if every candidate has one at that depth. */
static struct r8_retrace merge_candidates(const struct query *query, struct candidate *candidates)
{
    struct r8_retrace retrace = {.is_synthesized = true, .outline_position = query->position};
    ptrdiff_t depth = PTRDIFF_MAX;

    drop_synthesized(candidates);
    array_for_each (candidate, candidates) {
        depth = MIN(depth, candidate->outermost - candidate->innermost);
        retrace.is_synthesized &= can_omit_outermost(candidate);
        if (!candidate->method->is_outline)
            retrace.outline_position = 0;
    }
    for (; depth >= 0; depth--)
        arrput(retrace.frames, merge_frames(query, candidates, depth));
    return retrace;
}

static struct r8_retrace retrace_method(struct query *query, const char *method,
                                        uint64_t outline_position)
{
    struct r8_retrace retrace = {};
    struct candidate *candidates;

    if (query->position && outline_position)
        apply_outline_position(query, outline_position);
    if (query->position)
        candidates = find_by_position(query) ?: find_without_range(query);
    else
        candidates = find_without_position(query);
    /* A mapping leaves out a method whose name and lines did not change. */
    if (candidates)
        retrace = merge_candidates(query, candidates);
    else
        arrput(retrace.frames,
               make_frame(query, (struct r8_span){method, strlen(method)}, query->unmapped_line));
    arrfree(candidates);
    return retrace;
}

struct r8_retrace r8_retrace_frame(struct r8_mapping *mapping, const struct r8_frame *obfuscated,
                                   uint64_t outline_position)
{
    const char *dot = strrchr(obfuscated->function, '.');
    struct r8_retrace retrace = {};

    if (!dot)
        return retrace;
    char *class_name =
        r8_copy_span((struct r8_span){obfuscated->function, (size_t)(dot - obfuscated->function)});
    struct query query = {
        .mapping = mapping,
        .class_name = r8_class_name(mapping, class_name),
        .obfuscated_file = obfuscated->file ?: "",
        .position = obfuscated->line,
        .unmapped_line = obfuscated->file ? obfuscated->line : 0,
        .methods = split_methods(r8_find_method_lines(mapping, class_name, dot + 1)),
    };

    if (query.class_name)
        retrace = retrace_method(&query, dot + 1, outline_position);
    arrfree(query.methods);
    free(class_name);
    return retrace;
}

void r8_retrace_clear(struct r8_retrace *retrace)
{
    array_for_each (frame, retrace->frames)
        clear_frame(frame);
    arrfree(retrace->frames);
}
