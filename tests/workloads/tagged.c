/* Calls that make memtraced read the heap, for a run under MTE. */
#include "workload.h"

/* posix_memalign stores its result in a block, so the address of the result has a tag. */
static void store_result_on_heap(char **)
{
    void **result = keep(malloc(sizeof(void *)));

    CHECK(!posix_memalign(result, 64, 4321));
}

static void double_free(char **arguments)
{
    void *block = malloc(number(arguments[0]));

    free(keep(block));
    free(keep(block));
}

/* Dies of SIGSEGV if tags are checked. */
static void read_without_tag(char **)
{
    const volatile char *untagged = (char *)((size_t)keep(malloc(1)) << 8 >> 8);

    CHECK(!*untagged);
}

WORKLOAD_MAIN(SCENARIO(store_result_on_heap), SCENARIO(double_free), SCENARIO(read_without_tag))
