#include "hprof/threads.h"

#include "hprof/classes.h"
#include "hprof/values.h"

#define DAEMON "java.lang.Daemons$Daemon"
#define LOOPER "android.os.Looper"

/* Names are missing from a redacted dump, so Android's own threads are known by their holders. */
static uint32_t *find_daemon_threads(const struct dump *dump)
{
    uint32_t *daemons = dump_instances(dump, DAEMON);

    array_for_each (daemon, daemons)
        *daemon = dump_reference(dump, *daemon, DAEMON, "thread");
    array_sort(daemons, dump_compare_objects);
    return daemons;
}

static bool is_housekeeping_name(const char *name)
{
    static const char *const names[] = {"FinalizerDaemon", "FinalizerWatchdogDaemon",
                                        "ReferenceQueueDaemon", "HeapTaskDaemon",
                                        "LeakCanary-Heap-Dump"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!strcmp(name, names[i]))
            return true;
    }
    return false;
}

static struct dump_thread read_thread(struct dump *dump, const struct dump_root *root,
                                      uint32_t main_thread, uint32_t *daemon_threads)
{
    struct dump_thread thread = {
        .serial = root->thread,
        .object = root->object,
        .name = dump_string(dump, dump_reference(dump, root->object, "java.lang.Thread", "name")),
    };
    const char *name = thread.name ?: "";

    if (!dump->is_android)
        return thread;
    thread.is_main = main_thread == NO_OBJECT ? !strcmp(name, "main") : root->object == main_thread;
    thread.is_housekeeping =
        objects_search(daemon_threads, root->object) || is_housekeeping_name(name);
    return thread;
}

struct thread_table threads_find(struct dump *dump)
{
    uint32_t main_looper = dump_get_static_reference(dump, LOOPER, "sMainLooper");
    uint32_t main_thread = dump_reference(dump, main_looper, LOOPER, "mThread");
    uint32_t *daemon_threads = find_daemon_threads(dump);
    struct thread_table table = {0};

    array_for_each (root, dump->roots) {
        if (root->object == NO_OBJECT || !root_terms[root->kind].numbers)
            continue;
        arrput(table.roots, *root);
        if (root->kind == ROOT_THREAD_OBJECT)
            arrput(table.threads, read_thread(dump, root, main_thread, daemon_threads));
    }
    array_sort(table.threads, dump_compare_objects);
    array_sort(table.roots, dump_compare_roots);
    arrfree(daemon_threads);
    return table;
}

void threads_clear(struct thread_table *table)
{
    arrfree(table->threads);
    arrfree(table->roots);
}

const struct dump_thread *threads_get(const struct thread_table *table, uint32_t serial)
{
    const struct dump_thread *thread = objects_search(table->threads, serial);

    if (!thread || (thread > table->threads && thread[-1].serial == serial) ||
        (thread < &arrlast(table->threads) && thread[1].serial == serial))
        return nullptr;
    return thread;
}

const char *threads_get_name(const struct thread_table *table, uint32_t serial)
{
    const struct dump_thread *thread = threads_get(table, serial);

    return thread ? thread->name : nullptr;
}

const struct dump_root *threads_find_root(const struct thread_table *table, uint32_t object,
                                          enum root_kind kind, bool skips_transient)
{
    struct dump_root key = {.object = object, .kind = kind};
    size_t low = 0, count = arrlenu(table->roots);

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (dump_compare_roots(&table->roots[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && table->roots[low].object == object; low++) {
        const struct dump_root *root = &table->roots[low];
        const struct dump_thread *thread = threads_get(table, root->thread);
        bool is_transient = thread && (thread->is_main || thread->is_housekeeping);

        if (!skips_transient || !is_transient || root->kind == ROOT_THREAD_OBJECT)
            return root;
    }
    return nullptr;
}
