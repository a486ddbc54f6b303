/* The mapping.txt of R8, put to the frames a.a, a.b, b.a and b.b at a few lines. */
#include "fuzz.h"

#include "model/deobfuscation.h"
#include "model/frames.h"
#include "symbols/r8_mapping.h"

#define FRAMES 16

static struct model *obfuscated_model(void)
{
    static const char *const names[] = {"a.a", "a.b", "b.a", "b.b"};
    struct module_record module = {.is_java = true};
    struct model *model = model_new();
    uint8_t *records = NULL;

    RECORD_APPEND(&records, RECORD_MODULE, module, "classes.dex");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        record_append(&records, RECORD_NAME, NULL, 0, names[i], NULL);
    for (uint64_t id = 1; id <= FRAMES; id++) {
        struct frame_record frame = {.module = 1, .address = id};
        struct symbol_record symbol = {id, 1 + id % COUNT_OF(names), .line = id / COUNT_OF(names)};
        struct stack_record stack = {id, id > 1};

        RECORD_APPEND(&records, RECORD_FRAME, frame, NULL);
        RECORD_APPEND(&records, RECORD_SYMBOL, symbol, NULL);
        RECORD_APPEND(&records, RECORD_STACK, stack, NULL);
    }
    REQUIRE(model_apply(model, records, arrlenu(records)));
    arrfree(records);
    return model;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct model *model = obfuscated_model();

    write_input(data, size);
    deobfuscate(INPUT_PATH, model);
    for (uint32_t stack = 1; stack <= FRAMES; stack++) {
        struct shown_frame *frames = model_frames(model, stack, KIND_JNI_GLOBAL);

        REQUIRE(model->stacks[stack].caller < stack && arrlen(frames));
        array_for_each (frame, frames)
            REQUIRE(frame->function);
        arrfree(frames);
    }
    model_free(model);

    struct r8_mapping *mapping = r8_mapping_read(INPUT_PATH);
    if (mapping) {
        r8_class_name(mapping, "a");
        r8_find_field_name(mapping, "a", "a", 'I');
        r8_find_field_name(mapping, "b", "a", 0);
    }
    r8_mapping_free(mapping);
    return 0;
}
