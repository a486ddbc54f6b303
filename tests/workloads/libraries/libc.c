/* A stand-in for how bionic's libc.so starts: it has no environment until its constructor has run,
 * which is after that of a preloaded library that does not name it as a dependency. */
#include <errno.h>

#include "../workload.h"

static bool is_initialized;

[[gnu::constructor]] static void initialize_libc(void)
{
    is_initialized = true;
}

/* As bionic's linker does, it runs the constructors of a library that is already mapped. */
void *dlopen(const char *name, int)
{
    CHECK(!strcmp(name, "libc.so"));
    initialize_libc();
    return &is_initialized;
}

int *get_errno_address(void) __asm__("__errno");
int *get_errno_address(void)
{
    return &errno;
}

char *getenv(const char *name)
{
    return is_initialized ? secure_getenv(name) : NULL;
}
