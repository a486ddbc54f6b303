#include "model/deobfuscation.h"

#include <assert.h>
#include <errno.h>

#include "base/containers.h"
#include "symbols/r8_retrace.h"

/* R8 outlines in a few passes, and each can add a level. */
static constexpr size_t MAX_NESTED_OUTLINES = 16;

/* What a frame stands for in the source. An outline's lines depend on its caller, so an outline and
 * its caller make one such frame together. */
struct restored_frame {
    struct symbol_record *symbols; /* the innermost first; none if all is synthesized */
    uint64_t outline_position;
    uint32_t id; /* in the model */
};

struct deobfuscator {
    struct model *model;
    struct r8_mapping *mapping;
    struct model_frame *obfuscated_frames;
    struct model_stack *obfuscated_stacks;
    uint32_t *java_callers;          /* by stack: the nearest stack above it with a Java frame */
    struct restored_frame *restored; /* by the frame's id */
    struct {
        uint64_t key; /* an outline's id, and its caller's */
        uint32_t value;
    } *call_sites;
    struct {
        char *key;
        uint64_t value;
    } *name_ids;
};

static uint64_t intern_name(struct deobfuscator *state, const char *name)
{
    uint64_t id = shget(state->name_ids, name);

    if (id)
        return id;
    id = arrlenu(state->model->names);
    arrput(state->model->names, must_strdup(name));
    shput(state->name_ids, state->model->names[id], id);
    return id;
}

static struct symbol_record make_symbol(struct deobfuscator *state, const struct r8_frame *frame)
{
    return (struct symbol_record){
        .function = intern_name(state, frame->function),
        .file = frame->line ? intern_name(state, frame->file) : 0,
        .line = frame->line,
    };
}

/* Appends what `symbol` stands for. Returns the outermost symbol, even if that is left out. */
static struct symbol_record restore_symbol(struct deobfuscator *state, struct symbol_record symbol,
                                           struct restored_frame *restored)
{
    char **names = state->model->names;
    struct r8_frame obfuscated = {names[symbol.function], names[symbol.file], symbol.line};
    struct r8_retrace retrace = {};

    if (obfuscated.function)
        retrace = r8_retrace_frame(state->mapping, &obfuscated, restored->outline_position);
    array_for_each (frame, retrace.frames) {
        symbol = make_symbol(state, frame);
        if (frame != &arrlast(retrace.frames))
            arrput(restored->symbols, symbol);
    }
    if (!retrace.is_synthesized)
        arrput(restored->symbols, symbol);
    restored->outline_position = retrace.outline_position;
    r8_retrace_clear(&retrace);
    return symbol;
}

static void set_symbols(struct model *model, uint32_t id, const struct symbol_record *symbols,
                        size_t count)
{
    model->frames[id].first_symbol = (uint32_t)arrlenu(model->symbols);
    model->frames[id].symbol_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        struct symbol_record symbol = symbols[i];

        symbol.frame = id;
        symbol.inlined = i + 1 < count;
        arrput(model->symbols, symbol);
    }
}

/* Continues `restored` with `frame`, which has several symbols if ART inlined methods too. */
static void restore_frame(struct deobfuscator *state, const struct model_frame *frame,
                          struct restored_frame *restored)
{
    struct symbol_record outermost = {};

    for (uint32_t i = 0; i < frame->symbol_count; i++)
        outermost = restore_symbol(state, state->model->symbols[frame->first_symbol + i], restored);
    /* A synthesized frame stays where it has no caller to take its position. */
    if (restored->symbols)
        set_symbols(state->model, restored->id, restored->symbols, arrlenu(restored->symbols));
    else
        set_symbols(state->model, restored->id, &outermost, 1);
}

static bool is_java_frame(const struct deobfuscator *state, uint32_t id)
{
    const struct model_frame *frame = &state->obfuscated_frames[id];

    return id && state->model->modules[frame->record.module].is_java && frame->symbol_count;
}

/* Returns the id of the frame that stands for an outline together with its caller. */
static uint32_t restore_call_site(struct deobfuscator *state, uint32_t outline, uint32_t caller)
{
    uint64_t key = (uint64_t)outline << 32 | caller;
    struct restored_frame restored = {.id = hmget(state->call_sites, key)};

    if (restored.id)
        return restored.id;
    const struct restored_frame *callee = &state->restored[outline];
    array_append(restored.symbols, callee->symbols, arrlenu(callee->symbols));
    restored.outline_position = callee->outline_position;
    restored.id = (uint32_t)arrlenu(state->model->frames);
    arrput(state->model->frames, state->obfuscated_frames[caller]);
    restore_frame(state, &state->obfuscated_frames[caller], &restored);
    arrput(state->restored, restored);
    hmput(state->call_sites, key, restored.id);
    return restored.id;
}

/* A stack's callers have lower ids, and so are restored already. */
static void restore_stack(struct deobfuscator *state, uint32_t id)
{
    struct model_stack *stacks = state->model->stacks;
    const struct model_stack *obfuscated = state->obfuscated_stacks;
    uint32_t frame = obfuscated[id].frame, caller = obfuscated[id].caller, outermost = id;

    state->java_callers[id] =
        is_java_frame(state, obfuscated[caller].frame) ? caller : state->java_callers[caller];
    /* ART's own frames lie between those of two interpreted methods. */
    for (size_t depth = 0; depth < MAX_NESTED_OUTLINES; depth++) {
        if (!state->restored[frame].outline_position || !state->java_callers[outermost])
            break;
        outermost = state->java_callers[outermost];
        frame = restore_call_site(state, frame, obfuscated[outermost].frame);
    }
    caller = obfuscated[outermost].caller;
    if (caller && is_java_frame(state, obfuscated[id].frame) && !state->restored[frame].symbols)
        stacks[id] = stacks[caller];
    else
        stacks[id] = (struct model_stack){frame, caller, stacks[caller].depth + 1};
}

static void restore_model(struct deobfuscator *state)
{
    struct model *model = state->model;

    array_append(state->obfuscated_frames, model->frames, arrlenu(model->frames));
    array_append(state->obfuscated_stacks, model->stacks, arrlenu(model->stacks));
    /* A model always has frame 0 and stack 0. */
    assert(state->obfuscated_frames && state->obfuscated_stacks);
    state->java_callers = must_calloc(arrlenu(model->stacks), sizeof(*state->java_callers));
    for (uint32_t id = 0; id < arrlenu(state->obfuscated_frames); id++) {
        struct restored_frame restored = {.id = id};

        if (is_java_frame(state, id))
            restore_frame(state, &state->obfuscated_frames[id], &restored);
        arrput(state->restored, restored);
    }
    assert(state->restored);
    for (uint32_t id = 1; id < arrlenu(model->stacks); id++)
        restore_stack(state, id);
}

int deobfuscate(const char *path, struct model *model)
{
    struct deobfuscator state = {.model = model, .mapping = r8_mapping_read(path)};

    if (!state.mapping)
        return -EINVAL;
    restore_model(&state);
    array_for_each (restored, state.restored)
        arrfree(restored->symbols);
    arrfree(state.restored);
    arrfree(state.obfuscated_frames);
    arrfree(state.obfuscated_stacks);
    free(state.java_callers);
    hmfree(state.call_sites);
    shfree(state.name_ids);
    r8_mapping_free(state.mapping);
    return 0;
}
