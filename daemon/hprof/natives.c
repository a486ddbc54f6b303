#include "hprof/natives.h"

#include "hprof/classes.h"
#include "hprof/values.h"

#define CLEANER "sun.misc.Cleaner"
#define REGISTRY "libcore.util.NativeAllocationRegistry"
#define THUNK REGISTRY "$CleanerThunk"
/* From Android 10 the lowest bit of a size says that the memory is from malloc. */
#define IS_MALLOCED 1ULL
/* Above any real size, and low enough that no sum overflows. */
#define LARGEST_SIZE (16 * GIB)

static bool read_cleaner(const struct dump *dump, uint32_t cleaner, struct native_size *native)
{
    uint32_t thunk = dump_reference(dump, cleaner, CLEANER, "thunk");
    uint64_t pointer;

    /* One that has run is its own successor. */
    if (dump_reference(dump, cleaner, CLEANER, "next") == cleaner)
        return false;
    native->object = dump_reference(dump, cleaner, "java.lang.ref.Reference", "referent");
    if (native->object == NO_OBJECT ||
        (dump_field(dump, thunk, THUNK, "nativePtr", &pointer) && !pointer) ||
        !dump_field(dump, dump_reference(dump, thunk, THUNK, "this$0"), REGISTRY, "size",
                    &native->bytes))
        return false;
    native->bytes &= ~IS_MALLOCED;
    return native->bytes <= LARGEST_SIZE;
}

struct native_size *natives_find(const struct dump *dump)
{
    uint32_t *cleaners = dump_instances(dump, CLEANER);
    struct native_size *each = NULL, *summed = NULL, native;

    array_for_each (cleaner, cleaners) {
        if (read_cleaner(dump, *cleaner, &native))
            arrput(each, native);
    }
    array_sort(each, dump_compare_objects);
    array_for_each (one, each) {
        if (summed && arrlast(summed).object == one->object)
            arrlast(summed).bytes += one->bytes;
        else
            arrput(summed, *one);
    }
    arrfree(each);
    arrfree(cleaners);
    return summed;
}
