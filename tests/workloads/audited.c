/* A target that checks its own memory and signals, and knows its true totals. */
#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define MOST_WORKERS 500
#define SLOTS 8
#define AREA_SIZE ((size_t)64 << 10)
#define MIB ((size_t)1 << 20)

static struct worker {
    struct block {
        unsigned char *start;
        size_t size;
    } blocks[SLOTS];
    size_t allocs, frees;
    void *area;
    unsigned seed;
} workers[MOST_WORKERS];

static pthread_barrier_t gate;
static _Atomic bool is_working;
static useconds_t rest_us;
static volatile sig_atomic_t signalled;

/* Each function has a size of its own, so a block under another's stack shows. */
FRAME static struct block make_100(void)
{
    return (struct block){keep(malloc(100)), 100};
}

FRAME static struct block make_300(void)
{
    return (struct block){keep(calloc(3, 100)), 300};
}

FRAME static struct block make_700(void)
{
    return (struct block){keep(memalign(64, 700)), 700};
}

FRAME static struct block make_1100(void *old)
{
    return (struct block){keep(realloc(old, 1100)), 1100};
}

static void replace_block(struct worker *worker)
{
    int slot = rand_r(&worker->seed) % SLOTS, way = rand_r(&worker->seed) % 4;
    struct block *block = &worker->blocks[slot];

    for (size_t i = 0; i < block->size; i++)
        CHECK(block->start[i] == slot + 1);
    worker->frees += block->start != NULL;
    worker->allocs++;
    if (way)
        free(block->start);
    *block = !way       ? make_1100(block->start)
             : way == 1 ? make_100()
             : way == 2 ? make_300()
                        : make_700();
    CHECK(block->start);
    memset(block->start, slot + 1, block->size);
}

FRAME static void replace_area(struct worker *worker)
{
    CHECK(!worker->area || !munmap(worker->area, AREA_SIZE));
    worker->area = mmap(NULL, AREA_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(worker->area != MAP_FAILED);
}

static void *work(void *index)
{
    struct worker *worker = &workers[(size_t)index];

    worker->seed = (unsigned)(size_t)index;
    for (;;) {
        pthread_barrier_wait(&gate);
        do {
            for (int i = 0; i < 20; i++)
                replace_block(worker);
            replace_area(worker);
            if (rest_us)
                usleep(rest_us);
        } while (is_working);
        pthread_barrier_wait(&gate);
    }
    return NULL;
}

static void tell_truth(size_t count)
{
    size_t bytes = 0, allocs = 0, frees = 0;
    char line[128];

    for (struct worker *worker = workers; worker < workers + count; worker++) {
        allocs += worker->allocs;
        frees += worker->frees;
        for (int slot = 0; slot < SLOTS; slot++)
            bytes += worker->blocks[slot].size;
    }
    snprintf(line, sizeof(line), "truth [%zu, %zu, %zu, %zu]\n", bytes, allocs, frees,
             count * AREA_SIZE);
    say(line);
}

/* They meet the caller at `gate`, and each is given its index. */
static void start_threads(size_t count, void *(*body)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_barrier_init(&gate, NULL, (unsigned)count + 1);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    for (size_t i = 0; i < count; i++)
        CHECK(!pthread_create(&thread, &attributes, body, (void *)i));
}

/* 100 MiB a second, for a daemon to take fright at. */
static void *swell(void *mebibytes)
{
    char *start = mmap(NULL, number(mebibytes) * MIB, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (size_t i = 0; i < number(mebibytes); i++) {
        memset(start + i * MIB, 1, MIB);
        pace(10000);
    }
    return NULL;
}

/* THREADS, their REST in microseconds, and perhaps MEBIBYTES to swell by. Each go starts or halts
 * them, and at a halt it prints [live bytes, allocations, frees, mapped bytes]. */
static void toil(char **arguments)
{
    size_t count = number(arguments[0]);
    pthread_t thread;

    CHECK(count <= MOST_WORKERS);
    rest_us = (useconds_t)number(arguments[1]);
    start_threads(count, work);
    CHECK(!arguments[2] || !pthread_create(&thread, NULL, swell, arguments[2]));
    for (;;) {
        wait_for_go();
        is_working = !is_working;
        pthread_barrier_wait(&gate);
        if (!is_working)
            tell_truth(count);
    }
}

static void *make_two(void *unused)
{
    make_100();
    pthread_barrier_wait(&gate);
    make_300();
    pthread_barrier_wait(&gate);
    pause();
    return unused;
}

/* Each of COUNT threads makes a block, and another once all have begun. */
static void thread_crowd(char **arguments)
{
    start_threads(number(arguments[0]), make_two);
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    wait_for_go();
}

static void note_signal(int number)
{
    signalled = number;
}

/* For as long as its parent lives. */
static void signal_storm(char **)
{
    pid_t parent = getppid();

    signal(SIGUSR1, note_signal);
    say("ready\n");
    while (getppid() == parent) {
        signalled = 0;
        CHECK(!raise(SIGUSR1));
        if (!signalled)
            say("lost a signal\n");
    }
    say("ready\n");
}

/* Each of 2 to the power of DEPTH processes keeps one block, and all are started at once. */
static void fork_tree(size_t depth)
{
    int status;

    while (depth--) {
        pid_t child = fork();

        CHECK(child >= 0);
    }
    make_100();
    while (wait(&status) > 0)
        CHECK(!status);
}

/* WAVES of DEPTH. */
static void fork_storm(char **arguments)
{
    for (size_t wave = 0; wave < number(arguments[0]); wave++) {
        int status;

        if (!fork()) {
            fork_tree(number(arguments[1]));
            _exit(0);
        }
        CHECK(wait(&status) > 0 && !status);
    }
    say("unharmed\n");
}

FRAME static void *allocate_and_map(size_t size)
{
    replace_area(workers);
    return keep(malloc(size));
}

/* Reads a letter at a time: open LIBRARY, use it, or close it. */
static void plugin(char **arguments)
{
    void *library = NULL;

    for (char order; say("ready\n"), read(STDIN_FILENO, &order, 1) == 1 && order != '\n';) {
        if (order == 'o')
            CHECK((library = dlopen(arguments[0], RTLD_NOW)));
        else if (order == 'u')
            ((void (*)(void *(*)(size_t)))dlsym(library, "entry"))(allocate_and_map);
        else
            CHECK(library && !dlclose(library));
    }
}

/* PROGRAM is this one. */
static void exec_for_ever(char **arguments)
{
    execl(arguments[0], arguments[0], "exec_for_ever", arguments[0], NULL);
}

WORKLOAD_MAIN(SCENARIO(toil), SCENARIO(thread_crowd), SCENARIO(signal_storm), SCENARIO(fork_storm),
              SCENARIO(plugin), SCENARIO(exec_for_ever))
