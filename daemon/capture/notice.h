/* Something that happened to a process, other than a probed call. Notices come from the
 * supervisor and from the kernel's perf records, and are merged with events by time. */
#pragma once

#include <semaphore.h>

#include "base/mailbox.h"
#include "ledger/address_space.h"
#include "probes/plan.h"
#include "proc/maps.h"
#include "symbols/files.h"

enum notice_type {
    NOTICE_BEGIN,      /* we follow `pid` from now: parent, beginning */
    NOTICE_NAMED,      /* text */
    NOTICE_ROOT,       /* root, which the drain takes over */
    NOTICE_MAPPED,     /* executable code: mapping, and module if `opened` */
    NOTICE_PLAN,       /* plan is for a module that it has mapped, with `bias` */
    NOTICE_PROBED,     /* plan's probes are all live; is_late */
    NOTICE_UNMEASURED, /* plan's breakpoints are about to go */
    NOTICE_SAMPLER,    /* module is the sampler, with `bias`, and its samples are now heard */
    NOTICE_THROTTLE,   /* to the supervisor: status is the throttle's new state */
    NOTICE_LAST_LOOK,  /* it is held at its exit until the drain has read its memory */
    NOTICE_NOTE,       /* text, spoils_totals */
    NOTICE_SAMPLE, /* sample, which the drain takes over; to the supervisor, a wish for one, with
                    * an `enum want` as status */
    NOTICE_EXEC,
    NOTICE_END,          /* status, a wait status or -1 */
    NOTICE_THREAD_BEGIN, /* tid, made by thread `parent` */
    NOTICE_THREAD_NAMED, /* tid, text */
    NOTICE_THREAD_END,   /* tid */
    NOTICE_OVERFLOW,     /* perf records were missed; spoils_totals, unless BPF counts those */
    NOTICE_STOP,
    /* Only in a watch */
    NOTICE_VITALS,   /* vitals, available_memory */
    NOTICE_DEEPEN,   /* its code follows; to the watcher, a wish for that */
    NOTICE_UNPROBED, /* its allocator's probes are about to go */
    NOTICE_DROPPED,  /* it is not watched, or no longer */
    NOTICE_READY,    /* every process has had its first look */
    NOTICE_RING,     /* status is a new ring's descriptor, which the drain takes over; ring_size */
    NOTICE_BORN,     /* to the watcher: parent is its parent's pid */
    NOTICE_TRACE,    /* to the watcher: status is an `enum tracing` */
};

enum want {
    WANT_NOTHING,
    WANT_FOLLOW_UP, /* even if nothing changes */
    WANT_SOON,
    WANT_AT_ONCE,
};

enum tracing {
    TRACING_OFF,
    TRACING_ON,
    TRACING_AUTOMATIC, /* for a bounded time, and only where it is safe unasked */
};

enum beginning {
    BEGAN_RUNNING,  /* we attached to it */
    BEGAN_LAUNCHED, /* stopped at its first instruction */
    BEGAN_FORKED,
    BEGAN_SHARING, /* by vfork: it uses its parent's heap until it calls exec */
};

struct answer {
    sem_t given;
    const char *refusal;
};

struct notice {
    uint64_t time_ns;
    uint64_t order; /* of arrival, for equal times */
    enum notice_type type;
    pid_t pid;
    pid_t tid;
    pid_t parent;
    enum beginning beginning;
    int status;
    bool spoils_totals;
    bool opened;
    bool is_late;
    bool is_from_kernel;
    pid_t parent_pid; /* of a NOTICE_THREAD_BEGIN */
    uint64_t bias;
    struct map_entry mapping; /* its name is `text` */
    struct root root;
    struct space_sample sample;
    struct vitals_record vitals;
    uint64_t available_memory;
    uint64_t ring_size;
    struct answer *answer;       /* for one whose sender waits */
    const struct module *module; /* held by the notice, as its plan's is */
    const struct probe_plan *plan;
    char text[];
};

/* A copy with `text`, which may be NULL, for the caller to free. */
struct notice *notice_new(const struct notice *fields, const char *text);
/* Also frees what nobody took over. */
void notice_free(void *notice);
/* Posts a copy that is stamped with the present time. */
void notice_post(struct mailbox *mailbox, const struct notice *fields, const char *text);
/* The same, and waits for the answer. Returns its refusal. */
const char *notice_ask(struct mailbox *mailbox, const struct notice *fields);
