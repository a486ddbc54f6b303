/* Misuse of the heap, and crashes that only look like it. */
#include "workload.h"

FRAME static char *make_block(void)
{
    return keep(malloc(48));
}

FRAME static void first_owner(void *block)
{
    free(block);
    keep(NULL);
}

FRAME static void second_owner(void *block)
{
    free(block);
    keep(NULL);
}

static void double_free(char **arguments)
{
    char *block = make_block(), *again = keep(block);

    if (arguments[0])
        wait_for_go();
    first_owner(block);
    for (int i = 0; i < 1000; i++)
        free(keep(malloc(5000)));
    second_owner(again);
}

FRAME static void realloc_after_free(char **)
{
    char *block = make_block(), *again = keep(block);

    first_owner(block);
    keep(realloc(again, 100));
}

static void interior(char **arguments)
{
    second_owner((char *)memset(make_block(), 0, 48) + number(arguments[0]));
}

static void stack_address(char **)
{
    alignas(16) char local[64] = {0};

    second_owner(keep(local + 32));
}

static void unmapped(char **)
{
    free(make_block());
    second_owner(keep((void *)0x1230));
}

static void overwritten_header(char **)
{
    char *block = make_block();

    memset(keep(block - 16), 0x41, 16);
    second_owner(block);
}

/* The last thing before the abort is the free of a block that the recorder never saw. */
static void innocent_abort(char **)
{
    char *block = make_block();

    wait_for_go();
    first_owner(block);
    abort();
}

WORKLOAD_MAIN(SCENARIO(double_free), SCENARIO(realloc_after_free), SCENARIO(interior),
              SCENARIO(stack_address), SCENARIO(unmapped), SCENARIO(overwritten_header),
              SCENARIO(innocent_abort))
