/* A library that replaces operator new, and whose operator delete has been inlined. */
#include "../workload.h"

#if __SIZEOF_SIZE_T__ == 8
#define OPERATOR_NEW "_Znwm"
#else
#define OPERATOR_NEW "_Znwj"
#endif

static char pool[64];

FRAME void *operator_new(size_t size) __asm__(OPERATOR_NEW);
void *operator_new(size_t size)
{
    CHECK(size <= sizeof(pool));
    return keep(pool);
}

void entry(void *(*allocate)(size_t size))
{
    /* The call goes through the PLT, where a preloaded operator new would take its place. */
    void *(*volatile bound_operator)(size_t) = operator_new;

    CHECK(bound_operator(sizeof(pool)) == pool);
    keep(allocate(4444));
}
