#include "model/frames.h"

#include <inttypes.h>

#include "base/containers.h"
#include "base/text.h"
#include "model/words.h"
#include "sample.h"

/* With inlined ones. A trace could otherwise give each of 4,096 frames as many names. */
#define MOST_SHOWN_FRAMES 8192
#define START_UP_FRAMES 5
#define THREAD_CREATION_FRAMES 8

static bool is_operator(const struct shown_frame *frame)
{
    return frame->function && (text_starts_with(frame->function, "operator new") ||
                               text_starts_with(frame->function, "operator delete"));
}

static bool is_one_of(const struct shown_frame *frame, const char *const names[])
{
    for (; frame->function && *names; names++) {
        if (!strcmp(frame->function, *names))
            return true;
    }
    return false;
}

static bool is_start_up(const struct shown_frame *frame)
{
    static const char *const glibc_names[] = {
        "_start",
        "__libc_start_main",
        "__libc_start_main_impl",
        "__libc_start_call_main",
        "start_thread",
        NULL,
    };
    static const char *const bionic_names[] = {
        "_start_main",    "do_arm64_start",         "__libc_init",
        "__start_thread", "__pthread_start(void*)", NULL,
    };

    /* The parameters of the last, which starts a static program, differ between versions. */
    return is_one_of(frame, glibc_names) || is_one_of(frame, bionic_names) ||
           (frame->function && text_starts_with(frame->function, "__real_libc_init("));
}

static const char *const system_call_names[] = {
    "__kernel_vsyscall", "mmap",   "mmap64",   "__mmap",  "__mmap2",
    "__mmap64",          "mremap", "__mremap", "syscall", NULL,
};

/* How many of the innermost frames only pass the caller's request on. */
static size_t count_go_betweens(const struct shown_frame *frames, size_t length, enum kind kind)
{
    size_t count = 0;

    for (size_t i = 0; kind == KIND_MMAP && i < length && i < THREAD_CREATION_FRAMES; i++) {
        if (is_one_of(&frames[i], (const char *const[]){"pthread_create", NULL}))
            return i;
    }
    /* On i386 a stub with no name lies between the vDSO and libc's function. */
    size_t max_gap = kind == KIND_MMAP, gap = 0;

    for (size_t i = 0; i + 1 < length && gap <= max_gap; i++) {
        if (kind == KIND_MMAP ? is_one_of(&frames[i], system_call_names)
                              : is_operator(&frames[i])) {
            count = i + 1;
            gap = 0;
        } else if (!frames[i].inlined) {
            gap++;
        }
    }
    return count;
}

/* Beside its methods, compiled Java holds stubs such as art_jni_trampoline, NterpTrampoline and
 * BakerReadBarrierThunk. Their names have no class. */
static bool is_stub_name(const char *name)
{
    return name && !strpbrk(name, ".[");
}

static void append_frame(struct shown_frame **frames, const struct model *model, uint32_t id)
{
    const struct model_frame *frame = &model->frames[id];
    bool is_java_module = model->modules[frame->record.module].is_java;
    struct shown_frame shown = {
        .library = text_base_name(model->modules[frame->record.module].path),
        .address = frame->record.address,
        .module = (uint32_t)frame->record.module,
        .id = 2 * id,
        .is_java = is_java_module,
    };

    if (!frame->symbol_count)
        arrput(*frames, id == FRAME_CUT ? (struct shown_frame){.function = "[truncated]"} : shown);
    for (uint32_t i = 0; i < frame->symbol_count; i++) {
        const struct symbol_record *symbol = &model->symbols[frame->first_symbol + i];

        shown.function = model->names[symbol->function];
        shown.file = model->names[symbol->file];
        shown.id = 2 * (frame->first_symbol + i) + 1;
        shown.line = symbol->line;
        shown.inlined = symbol->inlined;
        shown.is_runtime_stub = is_java_module && !shown.inlined && is_stub_name(shown.function);
        shown.is_java = is_java_module && !shown.is_runtime_stub;
        arrput(*frames, shown);
    }
}

/* Some of libc's start-up frames may have no names, so the innermost one that has decides. */
static size_t length_without_start_up(const struct shown_frame *frames, size_t length)
{
    for (size_t i = length > START_UP_FRAMES ? length - START_UP_FRAMES : 0; i < length; i++) {
        if (is_one_of(&frames[i], (const char *const[]){"main", NULL}))
            return i + 1;
        if (i && is_start_up(&frames[i]))
            return i;
    }
    return length;
}

static bool is_in_art(const struct shown_frame *frame)
{
    return frame->library && (text_starts_with(frame->library, "libart.so") ||
                              text_starts_with(frame->library, "libartd.so"));
}

static bool is_dispatch(const struct shown_frame *frame)
{
    static const char *const marks[] = {
        "art_quick", "artQuick", "interpreter::", "terp", "ExecuteSwitch", "ArtMethod::Invoke"};

    for (size_t i = 0; frame->function && i < COUNT_OF(marks); i++) {
        if (strstr(frame->function, marks[i]))
            return true;
    }
    return !frame->function;
}

/* Between Java frames, ART only passes calls along. Inside the innermost, it shows what ART wanted
 * native memory for. */
static void fold_runtime(struct shown_frame *frames, enum kind kind)
{
    size_t first_java = 0, kept = 0;

    while (first_java < arrlenu(frames) && !frames[first_java].is_java)
        first_java++;
    if (first_java == arrlenu(frames))
        return;
    for (size_t i = 0; i < arrlenu(frames); i++) {
        bool tells_why = i < first_java && (kind == KIND_NATIVE || kind == KIND_MMAP) &&
                         !is_dispatch(&frames[i]);

        if (!frames[i].is_runtime_stub && (!is_in_art(&frames[i]) || tells_why))
            frames[kept++] = frames[i];
    }
    stbds_header(frames)->length = kept;
}

static void drop_sampler(struct shown_frame *frames)
{
    for (ptrdiff_t i = arrlen(frames) - 1; i >= 0 && arrlen(frames) > 1; i--) {
        if (frames[i].library && !strcmp(frames[i].library, SAMPLER_LIBRARY))
            arrdel(frames, i);
    }
}

struct shown_frame *model_frames(const struct model *model, uint32_t stack, enum kind kind)
{
    struct shown_frame *frames = NULL;
    bool cut = model_stack_is_cut(model, stack);

    /* The innermost frame is the probed function itself. */
    if (kind != KIND_MMAP && model->stacks[stack].caller)
        stack = model->stacks[stack].caller;
    if (stack == STACK_UNKNOWN)
        arrput(frames, (struct shown_frame){.function = "[unknown]"});
    for (; stack != STACK_UNKNOWN && arrlen(frames) < MOST_SHOWN_FRAMES;
         stack = model->stacks[stack].caller)
        append_frame(&frames, model, model->stacks[stack].frame);
    if (stack != STACK_UNKNOWN) {
        append_frame(&frames, model, FRAME_CUT);
        cut = true;
    }
    drop_sampler(frames);

    fold_runtime(frames, kind);
    size_t go_betweens = count_go_betweens(frames, arrlenu(frames), kind);
    if (go_betweens)
        arrdeln(frames, 0, go_betweens);
    if (!cut) {
        size_t length = length_without_start_up(frames, arrlenu(frames));

        arrsetlen(frames, length);
    }
    return frames;
}

struct shown_frame *model_frames_or_row(const struct model *model, uint32_t stack, enum row row,
                                        enum kind kind)
{
    struct shown_frame *frames = row ? NULL : model_frames(model, stack, kind);

    if (row)
        arrput(frames, (struct shown_frame){.function = row_terms[row].key});
    return frames;
}

char *shown_frame_address(const struct shown_frame *frame)
{
    return must_format("%s+0x%" PRIx64, frame->library, frame->address);
}

char *shown_frame_name(const struct shown_frame *frame)
{
    return frame->function ? must_strdup(frame->function) : shown_frame_address(frame);
}

bool model_stack_is_cut(const struct model *model, uint32_t stack)
{
    while (model->stacks[stack].caller)
        stack = model->stacks[stack].caller;
    return stack != STACK_UNKNOWN && model->stacks[stack].frame == FRAME_CUT;
}
