/* An interposer that puts a header before each block and passes the call on to libc. It has only
 * some of the malloc family. */
#include "../workload.h"

#define HEADER 16

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void libc_free(void *block) __asm__("__libc_free");

void *malloc(size_t size)
{
    char *block = libc_malloc(size + HEADER);

    return block ? block + HEADER : NULL;
}

void free(void *block)
{
    if (block)
        libc_free((char *)block - HEADER);
}
