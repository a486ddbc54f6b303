/* A file of suppressions. */
#include "base/suppressions.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct suppression_list list = {0};

    write_input(data, size);
    if (!suppressions_read(&list, INPUT_PATH)) {
        suppressions_match(&list, "com.example.Outer$Inner.this$0");
        suppressions_match(&list, "");
        /* A pattern with no anchors matches its own text. */
        array_for_each (entry, list.entries)
            REQUIRE(strpbrk(entry->pattern, "^$") || suppressions_match(&list, entry->pattern));
    }
    suppressions_clear(&list);
    return 0;
}
