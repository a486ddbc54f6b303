#include "service/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/output_file.h"
#include "service/state_folder.h"
#include "trace/save.h"
#include "view/json.h"

/* Each of the two logs and its one predecessor may take this part of the cap. */
#define LOG_SHARE 16
#define MOST_WAITING_ALERTS 1000
/* What the logs may grow by before the traces are next counted. */
constexpr uint64_t MAX_LOG_RESERVE = 64 * KIB;

struct store {
    pthread_mutex_t lock;
    uint64_t max_size;
    char *path;
    json_t **waiting;
    uint64_t trace_capacity; /* when the traces were last counted against it */
    bool has_log;
    bool alerts_fail;
    struct {
        char *key;
        bool value;
    } *failing;
};

struct saved {
    char *name;
    uint64_t size;
    uint64_t modified_ns;
};

static int oldest_first(const void *left, const void *right)
{
    const struct saved *a = left, *b = right;

    return COMPARE(a->modified_ns, b->modified_ns) ?: strcmp(a->name, b->name);
}

/* The files whose names match, for the caller to free with free_list(). */
static struct saved *list_files(const char *pattern)
{
    DIR *folder = opendir(".");
    struct saved *list = NULL;
    struct stat status;

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (fnmatch(pattern, entry->d_name, 0) || lstat(entry->d_name, &status) ||
            !S_ISREG(status.st_mode))
            continue;
        arrput(list, ((struct saved){must_strdup(entry->d_name),
                                     roundup((uint64_t)status.st_size, 4 * KIB),
                                     (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND +
                                         (uint64_t)status.st_mtim.tv_nsec}));
    }
    if (folder)
        closedir(folder);
    array_sort(list, oldest_first);
    return list;
}

static void free_list(struct saved *list)
{
    array_for_each (file, list)
        free(file->name);
    arrfree(list);
}

/* Removes the oldest, but never `spared`, until they take no more than `room`. */
static void remove_files(const char *pattern, uint64_t room, const char *spared)
{
    struct saved *list = list_files(pattern);
    uint64_t total = 0;

    array_for_each (file, list)
        total += file->size;
    array_for_each (file, list) {
        if ((total > room || !room) && strcmp(file->name, spared) != 0 && !unlink(file->name))
            total -= file->size;
    }
    free_list(list);
}

static uint64_t size_of(const char *name)
{
    struct stat status;

    return lstat(name, &status) ? 0 : roundup((uint64_t)status.st_size, 4 * KIB);
}

static uint64_t compute_trace_capacity(const struct store *store)
{
    static const char *const other_files[] = {ALERTS_FILE,   ALERTS_FILE ".1", LOG_FILE,
                                              LOG_FILE ".1", PID_FILE,         METRICS_FILE};
    /* While the metrics are replaced there are two of them. */
    uint64_t others = MIN(store->max_size / LOG_SHARE, MAX_LOG_RESERVE) + size_of(METRICS_FILE);

    for (size_t i = 0; i < COUNT_OF(other_files); i++)
        others += size_of(other_files[i]);
    return store->max_size - MIN(others, store->max_size);
}

bool is_disk_full(int error)
{
    return error == -ENOSPC || error == -EDQUOT;
}

struct store *store_new(uint64_t max_size)
{
    struct store *store = NEW(struct store);
    int alerts = state_file_open(ALERTS_FILE);

    *store = (struct store){
        .lock = PTHREAD_MUTEX_INITIALIZER, .max_size = max_size, .path = getcwd(NULL, 0)};
    sh_new_arena(store->failing);
    if (alerts >= 0)
        close(alerts);
    if (!store->path || (alerts < 0 && !is_disk_full(alerts))) {
        log_error(0, "cannot use %s/" ALERTS_FILE ": %s", store->path ?: ".",
                  state_file_error(store->path ? alerts : -ENOENT));
        store_free(store);
        return NULL;
    }
    remove_files(OUTPUT_TEMPORARY_PATTERN, 0, "");
    return store;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    array_for_each (alert, store->waiting) {
        char *line = json_line(*alert);

        log_warning("this alert could not be written to " ALERTS_FILE ": %s", line);
        free(line);
    }
    arrfree(store->waiting);
    shfree(store->failing);
    free(store->path);
    free(store);
}

const char *store_path(const struct store *store)
{
    return store->path;
}

char *store_trace(struct store *store, const struct summary *summary, const char *occasion,
                  const uint8_t *records)
{
    pthread_mutex_lock(&store->lock);
    char *name = trace_save_name(".", summary->name, summary->record.pid, occasion);
    int error = trace_save(name, records, arrlenu(records));
    uint64_t capacity = compute_trace_capacity(store);

    if (!error && size_of(name) > capacity) {
        unlink(name);
        error = log_error(-EFBIG, "cannot keep %s: it is too large for --max-size", name);
    }
    remove_files(SAVED_TRACE_PATTERN, capacity, name);
    pthread_mutex_unlock(&store->lock);
    char *path = error ? NULL : must_format("%s/%s", store->path, name);
    free(name);
    errno = -error;
    return path;
}

static void rotate_if_full(const struct store *store, const char *name, const char *older,
                           size_t more)
{
    struct stat status;

    if (!lstat(name, &status) && status.st_size &&
        (uint64_t)status.st_size + more > store->max_size / LOG_SHARE)
        rename(name, older);
}

/* Whole or not at all, so that the file stays valid. */
static int append_line(const struct store *store, const char *line)
{
    size_t length = strlen(line);

    rotate_if_full(store, ALERTS_FILE, ALERTS_FILE ".1", length);
    int fd = state_file_open(ALERTS_FILE);
    if (fd < 0)
        return fd;
    off_t end = lseek(fd, 0, SEEK_END);
    ssize_t written = write(fd, line, length);
    int error = written < 0 ? -errno : (size_t)written < length ? -ENOSPC : 0;

    if (error && ftruncate(fd, end))
        error = -errno;
    close(fd);
    return error;
}

static int append_alert(const struct store *store, json_t *alert)
{
    char *text = json_line(json_incref(alert)), *line = must_format("%s\n", text);
    int error = append_line(store, line);

    free(line);
    free(text);
    return error;
}

static void write_waiting(struct store *store)
{
    int error = 0;

    while (arrlen(store->waiting) && !(error = append_alert(store, store->waiting[0]))) {
        json_decref(store->waiting[0]);
        arrdel(store->waiting, 0);
    }
    if (error && !store->alerts_fail)
        log_warning("cannot write " ALERTS_FILE ", so alerts wait until it can be: %s",
                    state_file_error(error));
    store->alerts_fail = error;
}

void store_alert(struct store *store, json_t *alert)
{
    pthread_mutex_lock(&store->lock);
    if (arrlen(store->waiting) == MOST_WAITING_ALERTS) {
        json_decref(store->waiting[0]);
        arrdel(store->waiting, 0);
    }
    arrput(store->waiting, json_incref(alert));
    write_waiting(store);
    pthread_mutex_unlock(&store->lock);
}

void store_replace(struct store *store, const char *path, mode_t mode, const char *text,
                   size_t size)
{
    pthread_mutex_lock(&store->lock);
    /* Only in the state directory, where paths are relative, is whatever has the name ours. */
    const char *obstacle = *path == '/' ? output_file_get_obstacle(path) : NULL;
    int error = obstacle ? -EEXIST : output_file_replace(path, mode, text, size);
    if (error && !shget(store->failing, path))
        log_warning("cannot write %s: %s%s", path, obstacle ? "it is a " : "",
                    obstacle ?: strerror(-error));
    /* Old figures must not pass for new ones. */
    if (error && !obstacle)
        unlink(path);
    shput(store->failing, path, error != 0);
    pthread_mutex_unlock(&store->lock);
}

int store_take_log(struct store *store)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC), log = state_file_open(LOG_FILE);

    if (log < 0 && !is_disk_full(log) && !store->has_log) {
        close(null);
        return log_error(log, "cannot use %s/" LOG_FILE ": %s", store->path, state_file_error(log));
    }
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    dup2(log < 0 ? null : log, STDERR_FILENO);
    close(null);
    if (log >= 0)
        close(log);
    store->has_log = true;
    log_with_times();
    return 0;
}

void store_tidy(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    write_waiting(store);
    if (store->has_log) {
        rotate_if_full(store, LOG_FILE, LOG_FILE ".1", 0);
        if (access(LOG_FILE, F_OK))
            store_take_log(store);
    }
    uint64_t capacity = compute_trace_capacity(store);
    if (capacity != store->trace_capacity)
        remove_files(SAVED_TRACE_PATTERN, capacity, "");
    store->trace_capacity = capacity;
    pthread_mutex_unlock(&store->lock);
}
