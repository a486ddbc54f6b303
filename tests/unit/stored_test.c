#include <glob.h>

#include "model/load.h"
#include "support.h"

#define LAST_TYPE_OF_VERSION_1 RECORD_TRACING

Test(stored, the_traces_of_version_1_hold_every_type_of_record)
{
    bool is_seen[LAST_TYPE_OF_VERSION_1 + 1] = {0};
    struct record record;
    glob_t traces;

    cr_assert(!glob("tests/stored/1/*.trace", 0, NULL, &traces), "run it from the top folder");
    for (size_t i = 0; i < traces.gl_pathc; i++) {
        uint8_t *records = NULL;
        struct model *model = model_load_with_records(traces.gl_pathv[i], &records);

        cr_assert(model && model->ended, "%s", traces.gl_pathv[i]);
        for (const uint8_t *at = records, *end = at + arrlen(records); at < end;) {
            cr_assert(record_decode(&at, end, &record) && record.type < COUNT_OF(is_seen));
            is_seen[record.type] = true;
        }
        model_free(model);
        arrfree(records);
    }
    for (size_t type = 1; type < COUNT_OF(is_seen); type++)
        cr_expect(is_seen[type], "type %zu", type);
    globfree(&traces);
}
