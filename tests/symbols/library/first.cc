#include "pool.h"

#ifdef WITH_UNUSED_FUNCTION
#define TIMES_4(statement) statement statement statement statement

/* --gc-sections drops this. Its lines stay at address 0, and reach over the code that is kept. */
[[gnu::visibility("hidden")]] void unused_function()
{
    TIMES_4(TIMES_4(TIMES_4(TIMES_4(pool::allocate(1); pool::allocate(2); pool::allocate(3);))))
}
#endif

int pool::fill(int count)
{
    Array<long> array = {};

    array.resize(round_up(count));
    array.visit([&](long &element) {
        element = count++;
        allocate(element);
    });
    return array.grow(count) + 1;
}
