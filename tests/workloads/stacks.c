/* Stacks that are hard to unwind or to name. Each leaves a block of a size that only it uses. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "workload.h"

FRAME static void recurse(size_t depth)
{
    char locals[512];

    keep(locals);
    if (depth > 1)
        recurse(depth - 1);
    else
        keep(malloc(1111));
    keep(locals);
}

FRAME static void deep(char **arguments)
{
    recurse(number(arguments[0]));
    keep(NULL);
}

/* Most of this frame's pages are never touched, so BPF cannot read them. */
FRAME static void *untouched_frame(void *unused)
{
    char buffer[100000];

    keep(buffer);
    recurse(1);
    keep(buffer);
    return unused;
}

static void in_thread(char **)
{
    run_threads(1, untouched_frame, NULL);
}

FRAME static int compare(const void *a, const void *b)
{
    keep(malloc(1111));
    return *(const int *)a - *(const int *)b;
}

FRAME static void through_libc(char **arguments)
{
    int pair[] = {2, 1};

    qsort(pair, 2, sizeof(int), compare);
    keep(arguments);
}

FRAME static void handler(int signal)
{
    keep(malloc(opaque((size_t)signal) * 0 + 1111));
}

FRAME static void in_signal(char **arguments)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    keep(arguments);
}

FRAME [[noreturn]] static void leak_and_exit(void)
{
    keep(malloc(1111));
    _exit(0);
}

/* Its call is its last instruction, so the return address lies outside it. */
FRAME static void ends_in_a_call(char **arguments)
{
    keep(arguments);
    leak_and_exit();
}

[[gnu::always_inline]] static inline void inlined_helper(void)
{
    keep(malloc(1111)); /* the inlined line */
}

FRAME static void with_inlining(char **arguments)
{
    inlined_helper(); /* the calling line */
    keep(arguments);
}

FRAME static void coroutine_body(void)
{
    recurse(3);
    keep(NULL);
}

static void in_coroutine(char **)
{
    static char stack[65536];
    ucontext_t caller, coroutine;

    free(keep(malloc(1)));
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, coroutine_body, 0);
    swapcontext(&caller, &coroutine);
}

/* 2^depth stacks, each with one block whose size is its path plus one. */
FRAME static void go_left(size_t depth, size_t path);
FRAME static void go_right(size_t depth, size_t path);

[[gnu::always_inline]] static inline void fork_paths(size_t depth, size_t path)
{
    if (depth) {
        go_left(depth - 1, path * 2);
        go_right(depth - 1, path * 2 + 1);
    }
    keep(depth ? NULL : malloc(path + 1));
}

static void go_left(size_t depth, size_t path)
{
    fork_paths(depth, path);
}

static void go_right(size_t depth, size_t path)
{
    fork_paths(depth, path);
}

static void many_stacks(char **arguments)
{
    fork_paths(number(arguments[0]), 0);
}

/* Loads each library in turn, most likely at one address, and prints where its function was. */
FRAME static void plugins(char **arguments)
{
    for (; *arguments; arguments++) {
        void *library = dlopen(*arguments, RTLD_NOW);
        CHECK(library);
        void (*entry)(void *(*)(size_t)) = (void (*)(void *(*)(size_t)))dlsym(library, "entry");

        dprintf(STDOUT_FILENO, "%p\n", (void *)entry);
        entry(malloc);
        dlclose(library);
    }
}

/* As Android's linker does it: ARCHIVE, the library's offset in it, and the entry's offset in the
 * library. The library's code needs no relocation. */
FRAME static void from_archive(char **arguments)
{
    int fd = open(arguments[0], O_RDONLY);
    char *library =
        mmap(NULL, 16384, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, (off_t)number(arguments[1]));

    CHECK(library != MAP_FAILED);
    ((void (*)(void *(*)(size_t)))(library + number(arguments[2])))(malloc);
    keep(NULL);
}

static void hostile_thread_name(char **)
{
    prctl(PR_SET_NAME, "\033[2J\n\"\xff");
    recurse(1);
}

WORKLOAD_MAIN(SCENARIO(deep), SCENARIO(in_thread), SCENARIO(through_libc), SCENARIO(in_signal),
              SCENARIO(ends_in_a_call), SCENARIO(with_inlining), SCENARIO(in_coroutine),
              SCENARIO(many_stacks), SCENARIO(plugins), SCENARIO(from_archive),
              SCENARIO(hostile_thread_name))
