#include "proc/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"
#include "program_type.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_SIZE = 23,
    STAT_RESIDENT = 24,
    STAT_CODE_START = 26,
    STAT_CODE_END = 27,
    STAT_STACK_START = 28,
    STAT_PENDING_SIGNALS = 31,
    STAT_HEAP_START = 47,
    STAT_EXIT_CODE = 52
};
enum {
    PF_EXITING = 0x4,
    PF_SIGNALED = 0x400,
    PF_KTHREAD = 0x200000
};

struct proc_path {
    char text[96];
};

static struct proc_path path_of(pid_t pid, const char *file)
{
    struct proc_path path;

    snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, file);
    return path;
}

char *read_whole_file(const char *path, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t used = 0, room = 0;
    ssize_t got = 0;
    char *text = NULL;

    if (fd < 0)
        return NULL;
    do {
        used += (size_t)got;
        if (used + 1 >= room)
            text = must_realloc(text, room = room ? room * 2 : 4096);
        got = read(fd, text + used, room - used - 1);
    } while (got > 0);

    int error = errno;
    close(fd);
    if (got < 0) {
        free(text);
        errno = error;
        return NULL;
    }
    text[used] = '\0';
    if (size)
        *size = used;
    return text;
}

char *proc_read(pid_t pid, const char *file)
{
    return read_whole_file(path_of(pid, file).text, NULL);
}

int proc_open(pid_t pid, const char *file, int flags)
{
    return open(path_of(pid, file).text, flags | O_CLOEXEC);
}

static pid_t *list_numbers(const char *path)
{
    DIR *folder = opendir(path);
    pid_t *numbers = NULL;

    if (!folder)
        return NULL;
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);

        if (number > 0)
            arrput(numbers, number);
    }
    closedir(folder);
    return numbers;
}

pid_t *proc_processes(void)
{
    return list_numbers("/proc");
}

pid_t *proc_threads(pid_t pid)
{
    return list_numbers(path_of(pid, "task").text);
}

static const char *stat_field(const char *stat, int number)
{
    /* The name before the state may hold anything, brackets too. */
    const char *at = stat ? strrchr(stat, ')') : NULL;

    for (int field = STAT_STATE; at && field <= number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

bool proc_thread_is_live(pid_t pid, pid_t tid)
{
    char file[32];

    snprintf(file, sizeof(file), "task/%d/stat", tid);
    char *stat = proc_read(pid, file);
    bool live = stat &&
                !(strtoul(stat_field(stat, STAT_FLAGS), NULL, 10) &
                  (PF_EXITING | PF_SIGNALED | PF_KTHREAD)) &&
                !(strtoul(stat_field(stat, STAT_PENDING_SIGNALS), NULL, 10) & 1UL << (SIGKILL - 1));
    free(stat);
    return live;
}

static pid_t live_thread_but(pid_t pid, pid_t excluded)
{
    if (pid != excluded && proc_thread_is_live(pid, pid))
        return pid;
    pid_t *threads = proc_threads(pid), live = 0;
    array_for_each (tid, threads) {
        if (!live && *tid != excluded && proc_thread_is_live(pid, *tid))
            live = *tid;
    }
    arrfree(threads);
    return live;
}

pid_t proc_live_thread(pid_t pid)
{
    return live_thread_but(pid, 0);
}

bool proc_is_ending(pid_t pid, pid_t tid)
{
    return !proc_thread_is_live(pid, tid) || !live_thread_but(pid, tid);
}

struct proc_memory proc_memory(pid_t tid)
{
    char *stat = proc_read(tid, "stat");
    struct proc_memory memory = {
        strtoull(stat_field(stat, STAT_SIZE), NULL, 10),
        strtoull(stat_field(stat, STAT_RESIDENT), NULL, 10) * (uint64_t)getpagesize(),
        strtoull(stat_field(stat, STAT_HEAP_START), NULL, 10),
        (*stat_field(stat, STAT_STATE) | 0x20) == 't',
    };

    free(stat);
    return memory;
}

void proc_thread_name(pid_t tid, char name[THREAD_NAME_SIZE])
{
    char *comm = proc_read(tid, "comm");

    snprintf(name, THREAD_NAME_SIZE, "%.*s", comm && *comm ? (int)strlen(comm) - 1 : 0, comm ?: "");
    free(comm);
}

bool is_placeholder_name(const char *name)
{
    return !strcmp(name, "<pre-initialized>");
}

/* `title` is a path, which may have spaces in it, or else text that the program has written. */
static const char *remove_directory(const char *title, pid_t tid)
{
    const char *base_name = text_base_name(title);
    size_t first_word_length = strcspn(title, " ");
    char comm[THREAD_NAME_SIZE];

    if (base_name <= title + first_word_length)
        return base_name;
    /* The kernel names a process by the base name of the path that it was started with. */
    proc_thread_name(tid, comm);
    if (text_starts_with(base_name, comm))
        return base_name;
    const char *slash = memrchr(title, '/', first_word_length);
    return slash ? slash + 1 : title;
}

char *proc_name(pid_t tid, const char *known)
{
    char *command = proc_read(tid, "cmdline"), comm[THREAD_NAME_SIZE] = "";

    /* A program that rewrites its title may leave its whole command line in argv[0]. */
    char *options = command ? strstr(command, " -") : NULL;
    if (options)
        *options = '\0';
    const char *name = command ? remove_directory(command, tid) : "";
    if (!*name || (*known && is_placeholder_name(name)))
        name = known;
    if (!*name)
        proc_thread_name(tid, comm);
    char *copy = must_format("%.*s", NAME_MAX, *name ? name : comm);
    free(command);
    return copy;
}

bool proc_name_matches(pid_t tid, const char *glob)
{
    char program[PATH_MAX] = "", comm[THREAD_NAME_SIZE];
    if (readlink(path_of(tid, "exe").text, program, sizeof(program) - 1) > 0 &&
        !fnmatch(glob, text_base_name(program), 0))
        return true;
    /* A script goes by its own name only here. */
    proc_thread_name(tid, comm);
    if (!fnmatch(glob, comm, 0))
        return true;
    /* Last, since it waits for the lock on the process's memory. */
    char *name = proc_name(tid, "");
    bool matches = !fnmatch(glob, name, 0);
    free(name);
    return matches;
}

long proc_count_descriptors(pid_t tid)
{
    struct stat status;
    long count = 0;

    /* From Linux 6.2 the folder's size is the count. */
    if (!stat(path_of(tid, "fd").text, &status) && status.st_size)
        return (long)status.st_size;
    DIR *folder = opendir(path_of(tid, "fd").text);
    if (!folder)
        return -1;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

unsigned proc_bits(pid_t tid)
{
    return get_program_type(path_of(tid, "exe").text).bits;
}

uint64_t proc_program_mark(pid_t tid)
{
    char *stat = proc_read(tid, "stat");
    uint64_t mark = 0;

    for (int field = STAT_CODE_START; field <= STAT_STACK_START; field++)
        mark = mark * 31 + strtoull(stat_field(stat, field), NULL, 10);
    mark = strtoull(stat_field(stat, STAT_CODE_START), NULL, 10) ? mark : 0;
    free(stat);
    return mark;
}

long long proc_number_in(const char *text, const char *field)
{
    char *label = must_format("\n%s:", field);
    const char *line = text ? strstr(text, label) : NULL;
    long long number = line ? strtoll(line + strlen(label), NULL, 10) : -1;

    free(label);
    return number;
}

long long proc_status_number(pid_t pid, const char *field)
{
    char *status = proc_read(pid, "status");
    long long number = proc_number_in(status, field);

    free(status);
    return number;
}

int proc_exit_status(pid_t pid)
{
    char *stat = proc_read(pid, "stat");
    int status = *stat_field(stat, STAT_STATE) == 'Z'
                     ? (int)strtol(stat_field(stat, STAT_EXIT_CODE), NULL, 10)
                     : -1;

    free(stat);
    return status;
}
