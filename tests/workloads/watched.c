/* What a daemon must notice, and what it must not. Most of these run until they are killed. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "workload.h"

#define PAGE ((size_t)4096)
#define STRAWS 24
#define MIB ((size_t)1 << 20)

[[gnu::always_inline]] static inline char *map(size_t size, int protection)
{
    char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return start == MAP_FAILED ? NULL : keep(start);
}

static void rest(char **)
{
    say("ready\n");
    for (;;)
        pause();
}

/* 4 GiB in five seconds, in pieces of that many MiB. It prints the time of its failure. */
FRAME static void fast_leak(char **arguments)
{
    size_t size = number(arguments[0]);
    struct timespec now;

    while (map(size * MIB, PROT_READ | PROT_WRITE))
        pace(5000000 * size / 4096);
    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(STDOUT_FILENO, "failed at %ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
    abort();
}

FRAME static void early_cache(void)
{
    for (int i = 0; i < 100; i++) {
        CHECK(map(8 * MIB, PROT_READ));
        pace(10000);
    }
}

FRAME static void last_straw(char *pieces[STRAWS])
{
    for (int i = 0; i < STRAWS; i++)
        CHECK((pieces[i] = map(100 * MIB, PROT_NONE)));
}

/* One leak that stops, a long time of small changes, and then what tips it over, for a while. */
static void old_leak(char **arguments)
{
    early_cache();
    for (int i = 0; i < 20; i++) {
        char *page = map(PAGE, PROT_READ);

        pace(50000);
        munmap(page, PAGE);
    }
    char *pieces[STRAWS];
    last_straw(pieces);
    wait_for_go();
    for (int i = 0; i < STRAWS; i++)
        munmap(pieces[i], 100 * MIB);
    rest(arguments);
}

/* 100 MiB a second, for that many steps of 10 ms. */
FRAME static void touch_memory(char **arguments)
{
    for (size_t step = 0; step < number(arguments[0]); step++) {
        for (int block = 0; block < 16; block++)
            memset(keep(malloc(64 << 10)), 1, 64 << 10);
        pace(10000);
    }
    rest(arguments);
}

static void sawtooth(char **)
{
    for (char *block = map(150 * MIB, PROT_READ | PROT_WRITE);;
         madvise(block, 150 * MIB, MADV_DONTNEED)) {
        for (size_t step = 0; step < 50; step++) {
            memset(block + step * 3 * MIB, 1, 3 * MIB);
            pace(10000);
        }
    }
}

static void *sleep_for_good(void *unused)
{
    pause();
    return unused;
}

FRAME static void start_threads(char **arguments)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    for (size_t i = 0; i < number(arguments[0]); i++) {
        CHECK(!pthread_create(&thread, &attributes, sleep_for_good, NULL));
        pace(15000);
    }
    rest(arguments);
}

static void open_files(char **arguments)
{
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){1000, 1000}));
    for (size_t i = 0; i < number(arguments[0]); i++) {
        CHECK(open("/dev/null", O_RDONLY) >= 0);
        pace(number(arguments[1]));
    }
    rest(arguments);
}

/* With nothing mapped or unmapped, and no change in what is writable. */
static void split_silently(char **arguments)
{
    char *start = map(1000 * PAGE, PROT_NONE);

    wait_for_go();
    for (size_t page = 0; page < 1000; page += 2)
        CHECK(!mprotect(start + page * PAGE, PAGE, PROT_READ));
    rest(arguments);
}

static void rename_to(const char *name)
{
    static size_t capacity;

    capacity = capacity ?: strlen(program_invocation_name);
    prctl(PR_SET_NAME, name);
    CHECK(strlen(name) <= capacity);
    strncpy(program_invocation_name, name, opaque(capacity));
}

static void renamed(char **arguments)
{
    rename_to(arguments[0]);
    rest(arguments);
}

FRAME static void app_cache(void)
{
    CHECK(map(100 * MIB, PROT_READ));
}

/* Forks an app for each name, which takes it only after a while. */
static void zygote(char **arguments)
{
    for (; *arguments; arguments++) {
        if (fork())
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        usleep(200000);
        rename_to(*arguments);
        usleep(300000);
        app_cache();
        rest(arguments);
    }
    rest(arguments);
}

/* An app has its name from the zygote, loses it in ActivityThread.main, and gets it back. */
static void start_app(char **arguments)
{
    rename_to(arguments[0]);
    wait_for_go();
    app_cache();
    rename_to("<pre-initialized>");
    wait_for_go();
    renamed(arguments);
}

static void then_exec(char **arguments)
{
    wait_for_go();
    execv(arguments[0], arguments);
}

static void *leak_when_told(void *arguments)
{
    wait_for_go();
    app_cache();
    rest(arguments);
    return NULL;
}

static void first_thread_exits(char **arguments)
{
    pthread_t thread;

    CHECK(!pthread_create(&thread, NULL, leak_when_told, arguments));
    pthread_exit(NULL);
}

/* For the benchmark: that many mappings, then asleep, or awake every so many milliseconds. */
static void idle(char **arguments)
{
    for (size_t i = 0; i < number(arguments[0]); i++)
        CHECK(map(PAGE, i % 2 ? PROT_READ : PROT_NONE));
    if (!arguments[1])
        rest(arguments);
    say("ready\n");
    for (;;)
        usleep((useconds_t)number(arguments[1]) * 1000);
}

static void live_briefly(char **arguments)
{
    app_cache();
    usleep((useconds_t)number(arguments[0]) * 1000);
}

/* COUNT children, AT_ONCE of them at a time, each of which runs the rest as a command. */
static void spawn(char **arguments)
{
    for (size_t i = 0; i < number(arguments[0]); i++) {
        if (i >= number(arguments[1]))
            wait(NULL);
        if (!fork()) {
            execv(arguments[2], arguments + 2);
            _exit(1);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

WORKLOAD_MAIN(SCENARIO(rest), SCENARIO(fast_leak), SCENARIO(old_leak), SCENARIO(touch_memory),
              SCENARIO(sawtooth), SCENARIO(start_threads), SCENARIO(open_files),
              SCENARIO(split_silently), SCENARIO(renamed), SCENARIO(zygote), SCENARIO(start_app),
              SCENARIO(then_exec), SCENARIO(first_thread_exits), SCENARIO(idle),
              SCENARIO(live_briefly), SCENARIO(spawn))
