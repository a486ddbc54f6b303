#include "capture/watcher.h"

#include <linux/kcmp.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/thread.h"
#include "capture/malloc_tracing.h"
#include "capture/pulse.h"
#include "capture/self_test.h"
#include "capture/targets.h"
#include "proc/proc.h"

/* Most processes are gone within this time, and so cost next to nothing. */
#define SETTLE_NS (40 * NS_PER_MS)
#define SHORT_SETTLE_NS (5 * NS_PER_MS)
/* A name may be rewritten with no event, so it is read again: ever less often, down to this. */
#define SLOWEST_NAMING_NS (5 * NS_PER_SECOND)
#define LISTING_NS (60 * NS_PER_SECOND)
#define LISTING_WITHOUT_EVENTS_NS (250 * NS_PER_MS)
#define TIDYING_NS (5 * NS_PER_SECOND)
/* mprotect can split mappings with no other sign, so maps are also read in turn, at this pace. */
#define ROUND_REST_PER_WORK 2000
#define RECOVERY_REST_PER_WORK 20
#define HIGH_PRIORITY (-15)
#define EVENTS_PER_WAIT 64

/* Every process that we know of, watched or not. */
struct known {
    pid_t pid;
    pid_t parent; /* while it may still share that one's memory */
    clockid_t cpu_clock;
    uint64_t cpu_ns;
    uint64_t due_ns;
    uint64_t news_ns;
    uint64_t naming_ns; /* when its name is due */
    bool has_run_since_naming;
    bool has_chosen_pid;
    bool is_in_drain;
    size_t name_hash;
    /* While it is watched: */
    struct pulse *pulse;
    int pidfd;
    uint64_t program_mark;
    bool needs_scan;
    uint64_t scanned_ns;
};

struct watcher {
    struct capture *capture;
    struct targets *targets;
    pthread_t thread;
    int epoll_fd;
    struct {
        pid_t key;
        struct known *value;
    } *known;
    uint64_t due_ns; /* the earliest of any process */
    uint64_t listing_ns, round_ns, tidying_ns;
    uint64_t recovery_ns;
    bool has_overflowed;
    bool has_worked; /* so there may be memory to give back */
    bool stopping;
};

static void set_due(struct watcher *watcher, struct known *known, uint64_t due_ns)
{
    known->due_ns = due_ns;
    watcher->due_ns = MIN(watcher->due_ns, due_ns);
}

/* It has been born, renamed or given a new program, so whether to watch it is open again. */
static struct known *take_news(struct watcher *watcher, pid_t pid, uint64_t settle_ns)
{
    struct known *known = hmget(watcher->known, pid);
    uint64_t now = awake_time_ns();

    if (!known) {
        known = NEW(struct known);
        *known = (struct known){.pid = pid, .pidfd = -1};
        /* If this fails so does each reading of the clock, which means that it has gone. */
        if (clock_getcpuclockid(pid, &known->cpu_clock))
            known->cpu_clock = CLOCK_REALTIME;
        hmput(watcher->known, pid, known);
    }
    known->news_ns = now;
    known->naming_ns = 0;
    known->name_hash = 0;
    known->has_run_since_naming = true;
    set_due(watcher, known, settle_ns ? pulse_next(now + settle_ns, SHORT_SETTLE_NS) : now);
    return known;
}

static void stop_watching(struct watcher *watcher, struct known *known)
{
    targets_forget(watcher->targets, known->pid);
    if (known->pulse)
        pulse_clear(known->pulse);
    free(known->pulse);
    known->pulse = NULL;
    if (known->pidfd >= 0) {
        /* A child that we have just forked may hold a copy, which would keep it in the set. */
        epoll_ctl(watcher->epoll_fd, EPOLL_CTL_DEL, known->pidfd, NULL);
        close(known->pidfd);
    }
    known->pidfd = -1;
    watcher->has_worked = true;
}

static void drop(struct watcher *watcher, struct known *known)
{
    struct capture *capture = watcher->capture;

    if (!known->is_in_drain)
        return;
    known->is_in_drain = false;
    notice_post(&capture->to_drain, &(struct notice){.type = NOTICE_DROPPED, .pid = known->pid},
                NULL);
    if (capture->programs)
        programs_remove_target(capture->programs, known->pid);
    stop_watching(watcher, known);
}

static void forget(struct watcher *watcher, struct known *known)
{
    drop(watcher, known);
    (void)hmdel(watcher->known, known->pid);
    free(known);
}

static void end(struct watcher *watcher, struct known *known)
{
    if (known->pulse) {
        notice_post(&watcher->capture->to_drain,
                    &(struct notice){.type = NOTICE_END,
                                     .pid = known->pid,
                                     .status = proc_exit_status(known->pid)},
                    NULL);
        stop_watching(watcher, known);
        known->is_in_drain = false;
    }
    forget(watcher, known);
}

static void start_watching(struct watcher *watcher, struct known *known, pid_t tid,
                           enum choice choice)
{
    struct capture *capture = watcher->capture;
    bool is_narrow = proc_bits(tid) == 32;

    /* Before Linux 5.3 there is none, and its end shows in its clock. */
    known->pidfd = (int)syscall(SYS_pidfd_open, known->pid, 0);
    epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, known->pidfd,
              &(struct epoll_event){.events = EPOLLIN, .data.u32 = (uint32_t)known->pid});
    targets_watch(watcher->targets, known->pid, (pid_t)proc_status_number(tid, "PPid"),
                  is_narrow || choice > CHOICE_ALONG);
    known->is_in_drain = true;
    known->needs_scan = false;
    known->pulse = NEW(struct pulse);
    pulse_init(known->pulse, known->pid, capture->programs && is_narrow);
    watcher->has_worked = true;
}

/* Not a kernel thread, a zombie, a child of vfork, or a process in the middle of exec. */
static bool is_ready_to_watch(struct known *known, pid_t tid)
{
    if (!tid || known->pid == getpid() ||
        (known->parent && !syscall(SYS_kcmp, known->parent, known->pid, KCMP_VM, 0, 0)))
        return false;
    known->parent = 0;
    known->program_mark = proc_program_mark(tid);
    return known->program_mark;
}

/* Never 0. */
static size_t hash_name(pid_t tid, bool *is_placeholder)
{
    char *name = proc_name(tid, "");
    size_t hash = stbds_hash_string(name, 1) | 1;

    *is_placeholder = is_placeholder_name(name);
    free(name);
    return hash;
}

static void read_name(struct watcher *watcher, struct known *known, uint64_t now)
{
    pid_t tid =
        known->pulse ? targets_anchor(watcher->targets, known->pid) : proc_live_thread(known->pid);

    known->naming_ns = now + MIN(MAX((now - known->news_ns) / 2, SETTLE_NS), SLOWEST_NAMING_NS);
    known->has_run_since_naming = false;
    if (!known->pulse && !is_ready_to_watch(known, tid))
        return;
    const struct selection *selection = &watcher->capture->watch->selection;
    bool is_placeholder;
    size_t hash = hash_name(tid, &is_placeholder);

    /* Until an app has its name it stays watched if it was, and is not if it may be excluded. */
    if (hash == known->name_hash || (is_placeholder && (known->pulse || selection->excluded)))
        return;
    enum choice choice = selection_choice(selection, tid, known->has_chosen_pid);
    /* One that is on its way out matches no pattern, and must be watched to its end. */
    if (hash != hash_name(tid, &is_placeholder) || !proc_thread_is_live(known->pid, tid))
        return;
    known->name_hash = hash;
    if (!choice)
        drop(watcher, known);
    else if (known->pulse)
        targets_rename(watcher->targets, known->pid);
    else
        start_watching(watcher, known, tid, choice);
    if (choice > CHOICE_ALONG)
        targets_choose(watcher->targets, known->pid);
}

/* For when the kernel's word of an exec cannot be counted on. The drain answers with its own. */
static bool has_new_program(struct watcher *watcher, struct known *known)
{
    uint64_t mark = proc_program_mark(targets_anchor(watcher->targets, known->pid));

    if (!mark || mark == known->program_mark)
        return false;
    stop_watching(watcher, known);
    notice_post(&watcher->capture->to_drain,
                &(struct notice){.type = NOTICE_EXEC, .pid = known->pid}, NULL);
    set_due(watcher, known, awake_time_ns() + NS_PER_SECOND);
    return true;
}

/* A process that has not run has changed nothing, and its clock is the cheapest thing to read. */
static void check(struct watcher *watcher, struct known *known)
{
    struct timespec cpu;
    uint64_t now = awake_time_ns();

    if (known->cpu_clock == CLOCK_REALTIME || clock_gettime(known->cpu_clock, &cpu))
        return end(watcher, known);
    uint64_t cpu_ns = (uint64_t)cpu.tv_sec * NS_PER_SECOND + (uint64_t)cpu.tv_nsec;
    bool has_run = cpu_ns != known->cpu_ns;

    known->cpu_ns = cpu_ns;
    known->has_run_since_naming |= has_run;
    if (known->pulse && known->pulse->has_lost_thread)
        targets_thread_ended(watcher->targets, known->pid, known->pulse->tid);
    if (known->pulse && has_run && !watcher->capture->programs && has_new_program(watcher, known))
        return;
    if (known->has_run_since_naming && now >= known->naming_ns)
        read_name(watcher, known, now);
    if (known->needs_scan) {
        targets_scan(watcher->targets, known->pid);
        known->scanned_ns = awake_time_ns();
        known->needs_scan = false;
    }
    malloc_tracing_expire(watcher->targets, known->pid, now);

    uint64_t mapped_ns = known->pulse ? known->pulse->mapped_ns : 0;
    uint64_t due_ns =
        known->pulse ? pulse_check(known->pulse, watcher->capture,
                                   targets_anchor(watcher->targets, known->pid), has_run)
                     : pulse_next(now, has_run || !watcher->capture->programs ? NS_PER_SECOND
                                                                              : SLOWEST_NAMING_NS);
    watcher->has_worked |= known->pulse && known->pulse->mapped_ns != mapped_ns;
    if (now < known->news_ns + NS_PER_SECOND && known->naming_ns > now)
        due_ns = MIN(due_ns, known->naming_ns);
    set_due(watcher, known, due_ns);
}

static void on_birth(struct watcher *watcher, const struct notice *notice)
{
    struct known *known = hmget(watcher->known, notice->pid),
                 *parent = hmget(watcher->known, notice->parent);
    bool is_of_note =
        parent && parent->pulse &&
        (parent->pulse->has_events || targets_has_runtime(watcher->targets, parent->pid));

    /* The drain has seen to the end of the last process that had this pid. */
    if (known)
        forget(watcher, known);
    take_news(watcher, notice->pid, is_of_note ? SHORT_SETTLE_NS : SETTLE_NS)->parent =
        notice->parent;
}

static void on_exec(struct watcher *watcher, const struct notice *notice)
{
    struct known *known =
        take_news(watcher, notice->pid, notice->opened ? SHORT_SETTLE_NS : SETTLE_NS / 2);

    stop_watching(watcher, known);
    known->is_in_drain |= notice->opened;
}

static void list_processes(struct watcher *watcher)
{
    pid_t *pids = proc_processes();

    array_for_each (pid, pids) {
        if (hmgeti(watcher->known, *pid) < 0)
            take_news(watcher, *pid, 0);
    }
    arrfree(pids);
    watcher->listing_ns = pulse_next(
        awake_time_ns(), watcher->capture->programs ? LISTING_NS : LISTING_WITHOUT_EVENTS_NS);
}

/* A birth, an exec or a library may have been among the perf records that were dropped. */
static void recover_from_overflow(struct watcher *watcher)
{
    map_for_each (entry, watcher->known) {
        if (entry->value->pulse && !has_new_program(watcher, entry->value))
            targets_scan(watcher->targets, entry->key);
    }
    list_processes(watcher);
}

static void want_sample(struct watcher *watcher, struct known *known, enum want how_much)
{
    if (known->pulse)
        known->pulse->wanted = MAX(known->pulse->wanted, how_much);
    /* Its clock may not have moved yet. */
    known->cpu_ns = 0;
    set_due(watcher, known, 0);
}

/* Not at once: libraries come in bunches, and one scan takes in all that are there by then. */
static void want_scan(struct watcher *watcher, struct known *known)
{
    known->needs_scan = true;
    if (known->pulse)
        set_due(watcher, known, MIN(known->due_ns, known->scanned_ns + SHORT_SETTLE_NS));
}

static void serve(struct watcher *watcher, const struct notice *request)
{
    struct known *known = hmget(watcher->known, request->pid);

    if (request->type == NOTICE_STOP)
        watcher->stopping = true;
    else if (request->type == NOTICE_BORN)
        on_birth(watcher, request);
    else if (request->type == NOTICE_EXEC)
        on_exec(watcher, request);
    else if (request->type == NOTICE_NAMED)
        take_news(watcher, request->pid, SHORT_SETTLE_NS);
    else if (request->type == NOTICE_OVERFLOW)
        watcher->has_overflowed = true;
    else if (request->type == NOTICE_TRACE)
        malloc_tracing_serve(watcher->targets, request);
    else if (request->type == NOTICE_THREAD_END)
        targets_thread_ended(watcher->targets, request->pid, request->tid);
    else if (request->type == NOTICE_THROTTLE)
        targets_throttle(watcher->targets, request->pid, (enum throttle_state)request->status);
    else if (request->type == NOTICE_DEEPEN)
        targets_deepen(watcher->targets, request->pid);
    else if (known && request->type == NOTICE_SAMPLE)
        want_sample(watcher, known, (enum want)request->status);
    else if (known && request->type == NOTICE_MAPPED)
        want_scan(watcher, known);
}

static void check_those_due(struct watcher *watcher)
{
    uint64_t now = awake_time_ns();

    if (now < watcher->due_ns)
        return;
    watcher->due_ns = UINT64_MAX;
    /* Backwards, since removing an entry moves the last one into its place. */
    for (ptrdiff_t i = hmlen(watcher->known) - 1; i >= 0; i--) {
        struct known *known = watcher->known[i].value;

        if (known->due_ns <= now)
            check(watcher, known);
        else
            watcher->due_ns = MIN(watcher->due_ns, known->due_ns);
    }
}

static void read_next_in_round(struct watcher *watcher, uint64_t now)
{
    struct known *oldest = NULL;

    map_for_each (entry, watcher->known) {
        const struct pulse *pulse = entry->value->pulse;

        if (pulse && pulse->has_run_since_map &&
            (!oldest || pulse->mapped_ns < oldest->pulse->mapped_ns))
            oldest = entry->value;
    }
    watcher->round_ns =
        now + MAX(2 * NS_PER_SECOND, oldest ? oldest->pulse->map_cost_ns * ROUND_REST_PER_WORK : 0);
    if (oldest)
        want_sample(watcher, oldest, WANT_SOON);
}

/* These wait for a wake-up that comes anyway. */
static void do_chores(struct watcher *watcher)
{
    uint64_t now = awake_time_ns();

    if (watcher->has_overflowed && now >= watcher->recovery_ns) {
        recover_from_overflow(watcher);
        watcher->has_overflowed = false;
        watcher->recovery_ns =
            now + MAX(NS_PER_SECOND, (awake_time_ns() - now) * RECOVERY_REST_PER_WORK);
    }
    if (now >= watcher->listing_ns)
        list_processes(watcher);
    if (now >= watcher->round_ns)
        read_next_in_round(watcher, now);
    if (now < watcher->tidying_ns)
        return;
    struct target_census census = targets_census(watcher->targets);
    if (!census.traced)
        malloc_tracing_size_ring(watcher->targets, false);
    if (watcher->capture->programs && !census.sampled)
        programs_hook_samples(watcher->capture->programs, false);
    module_registry_sweep(watcher->capture->modules);
    if (watcher->has_worked)
        malloc_trim(0);
    watcher->has_worked = false;
    watcher->tidying_ns = now + TIDYING_NS;
}

static void wait_and_serve(struct watcher *watcher)
{
    struct epoll_event events[EVENTS_PER_WAIT];
    uint64_t now = awake_time_ns();
    uint64_t due_ns =
        MIN(MIN(watcher->due_ns, watcher->listing_ns), pulse_next(now, NS_PER_SECOND));
    int count = epoll_wait(watcher->epoll_fd, events, EVENTS_PER_WAIT,
                           now < due_ns ? (int)((due_ns - now) / NS_PER_MS + 1) : 0);

    /* First, since a birth that waits in the mailbox may be of a process with the same pid. */
    for (int i = 0; i < count; i++) {
        struct known *known = hmget(watcher->known, (pid_t)events[i].data.u32);

        if (known)
            end(watcher, known);
    }
    void **requests = mailbox_take(&watcher->capture->to_supervisor);
    array_for_each (request, requests) {
        serve(watcher, *request);
        notice_free(*request);
    }
    arrfree(requests);
}

static void *run(void *argument)
{
    struct watcher *watcher = argument;
    struct capture *capture = watcher->capture;

    /* The drain waits for locks that this thread takes, and alerts for what it reads. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), HIGH_PRIORITY);
    watcher->targets =
        targets_new(capture, capture->probes_heap && self_test_return_probes(capture->programs));
    list_processes(watcher);
    map_for_each (entry, watcher->known)
        entry->value->has_chosen_pid = selection_has_pid(&capture->watch->selection, entry->key);
    check_those_due(watcher);
    notice_post(&capture->to_drain, &(struct notice){.type = NOTICE_READY}, NULL);
    while (!watcher->stopping) {
        wait_and_serve(watcher);
        do_chores(watcher);
        check_those_due(watcher);
    }
    notice_post(&capture->to_drain, &(struct notice){.type = NOTICE_STOP}, NULL);
    return NULL;
}

struct watcher *watcher_new(struct capture *capture)
{
    struct watcher *watcher = NEW(struct watcher);

    watcher->capture = capture;
    watcher->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, capture->to_supervisor.fd,
              &(struct epoll_event){.events = EPOLLIN});
    watcher->thread = thread_start("watcher", run, watcher);
    return watcher;
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    notice_post(&watcher->capture->to_supervisor, &(struct notice){.type = NOTICE_STOP}, NULL);
    pthread_join(watcher->thread, NULL);
    map_for_each (entry, watcher->known) {
        stop_watching(watcher, entry->value);
        free(entry->value);
    }
    hmfree(watcher->known);
    targets_free(watcher->targets);
    close(watcher->epoll_fd);
    free(watcher);
}

const char *watcher_trace(struct capture *capture, pid_t pid, bool is_on)
{
    return notice_ask(&capture->to_supervisor,
                      &(struct notice){.type = NOTICE_TRACE,
                                       .pid = pid,
                                       .status = is_on ? TRACING_ON : TRACING_OFF});
}

void watcher_look_closer(struct capture *capture, pid_t pid, bool traces)
{
    notice_post(&capture->to_supervisor,
                &(struct notice){.type = traces ? NOTICE_TRACE : NOTICE_DEEPEN,
                                 .pid = pid,
                                 .status = TRACING_AUTOMATIC},
                NULL);
}
