#include "hprof/live_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/text.h"
#include "hprof/format.h"
#include "proc/maps.h"
#include "proc/proc.h"

#define FILE_NAME "heap.hprof"
#define POLL_NS (20 * NS_PER_MS)

struct request {
    pid_t pid;
    bool is_jvm, includes_bitmaps;
    const char *tool;
    char *folder; /* as we see it */
    int folder_fd;
    char *path; /* as its writer sees it */

    pid_t child; /* 0 once it has ended */
    int status, output;
    char said[1024];

    struct dump_file *file;
    uint64_t checked; /* where the records that are known to be whole end */
};

static bool runs_jvm(pid_t tid)
{
    struct maps maps = {0};
    bool is_jvm = false;

    if (!maps_read(tid, &maps)) {
        array_for_each (entry, maps.entries)
            is_jvm |= text_starts_with(text_base_name(entry->name), "libjvm.so");
    }
    maps_free(&maps);
    return is_jvm;
}

/* jcmd wakes a JVM with SIGQUIT, which kills one that does not catch it. */
static bool catches_quit(pid_t pid)
{
    static const char label[] = "\nSigCgt:";
    char *status = proc_read(pid, "status");
    const char *line = status ? strstr(status, label) : NULL;
    bool catches = line && strtoull(line + strlen(label), NULL, 16) >> (SIGQUIT - 1) & 1;

    free(status);
    return catches;
}

/* A dump holds the process's secrets, so it goes in a private folder. `am` opens the file for the
 * app. A JVM opens it itself, as its own user and under its own root. */
static int make_folder(struct request *request)
{
    char *root = request->is_jvm ? must_format("/proc/%d/root", request->pid) : must_strdup("");
    const char *parent = request->is_jvm ? "/tmp" : dump_scratch_folder();
    size_t root_length = strlen(root);

    request->folder = must_format("%s%s/memtraced-XXXXXX", root, parent);
    free(root);
    if (!mkdtemp(request->folder))
        return log_errno("cannot make a folder in %s for the dump of process %d", parent,
                         request->pid);
    request->path = must_format("%s/" FILE_NAME, request->folder + root_length);
    request->folder_fd = open(request->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (request->folder_fd < 0 ||
        (request->is_jvm &&
         fchown(request->folder_fd, (uid_t)proc_status_number(request->pid, "Uid"), (gid_t)-1)))
        return log_errno("cannot prepare %s", request->folder);
    return 0;
}

/* By descriptor, since the process's root is out of reach once it has gone. */
static void remove_folder(struct request *request)
{
    if (request->folder_fd >= 0) {
        char *name = must_format("../%s", text_base_name(request->folder));

        unlinkat(request->folder_fd, FILE_NAME, 0);
        unlinkat(request->folder_fd, name, AT_REMOVEDIR);
        close(request->folder_fd);
        free(name);
    }
    free(request->folder);
    free(request->path);
}

/* `am` passes its streams to the system server, which SELinux lets use a pipe but not any file. */
static int start_tool(struct request *request, const sigset_t *mask)
{
    char pid[16];
    char *am[] = {"am", "dumpheap", pid, request->path, NULL};
    char *am_with_bitmaps[] = {"am", "dumpheap", "-b", "png", pid, request->path, NULL};
    char *jcmd[] = {"jcmd", pid, "GC.heap_dump", request->path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int ends[2];

    snprintf(pid, sizeof(pid), "%d", request->pid);
    if (pipe2(ends, O_CLOEXEC) || fcntl(ends[0], F_SETFL, O_NONBLOCK))
        return log_errno("cannot run %s", request->tool);
    request->output = ends[0];
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    char **android_command = request->includes_bitmaps ? am_with_bitmaps : am;
    errno = posix_spawnp(&request->child, request->tool, &actions, &attributes,
                         request->is_jvm ? jcmd : android_command, environ);
    int error =
        !errno ? 0
        : errno == ENOENT && !request->is_jvm
            ? log_error(-ENOENT,
                        "process %d is no JVM that you may read, and there is no am to ask Android",
                        request->pid)
            : log_errno("cannot run %s", request->tool);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return error;
}

/* Keeps the start of what it says, as one line. */
static void attend_to_tool(struct request *request)
{
    char more[4096];

    if (request->child && waitpid(request->child, &request->status, WNOHANG))
        request->child = 0;
    ssize_t got = read(request->output, more, sizeof(more));
    size_t length = strlen(request->said);
    for (ssize_t i = 0; i < got && length + 1 < sizeof(request->said); i++) {
        bool is_blank = (unsigned char)more[i] <= ' ';

        if (!is_blank || (length && request->said[length - 1] != ' '))
            request->said[length++] = is_blank ? ' ' : more[i];
    }
}

/* jcmd ends when the dump is done. Neither tool's exit status can be relied on. */
static bool tool_has_failed(const struct request *request)
{
    return !request->child &&
           (request->is_jvm || request->status || strstr(request->said, "Error") ||
            strstr(request->said, "Exception") || strstr(request->said, "FAILED"));
}

/* An older am returns at once, so only the dump's last record says that it is whole. */
static bool is_whole(struct request *request)
{
    int fd = openat(request->folder_fd, FILE_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char name[32];

    if (fd < 0)
        return false;
    snprintf(name, sizeof(name), "the dump of process %d", request->pid);
    dump_file_close(request->file);
    request->file = dump_file_adopt(fd, name);
    while (request->checked + TAG_HEADER_SIZE <= request->file->size) {
        struct tag_header header = tag_header_at(request->file, request->checked);

        if (header.end > request->file->size)
            break;
        if (tag_ends_dump(header.tag))
            return true;
        request->checked = header.end;
    }
    return false;
}

static int await_dump(struct request *request, const sigset_t *signals, uint64_t patience_ns)
{
    uint64_t size = 0, since = awake_time_ns();

    for (;;) {
        bool is_alive = proc_live_thread(request->pid);
        bool is_late = awake_time_ns() - since > patience_ns;

        attend_to_tool(request);
        if (is_whole(request) && (!request->child || is_late || !is_alive))
            return 0;
        if (tool_has_failed(request))
            return log_error(-EIO, "%s could not dump process %d: %s", request->tool, request->pid,
                             request->said);
        if (!is_alive)
            return log_error(-ESRCH, "process %d ended before its dump was whole", request->pid);
        if (request->file && request->file->size != size) {
            size = request->file->size;
            since = awake_time_ns();
        } else if (is_late) {
            return log_error(-ETIMEDOUT,
                             "process %d has written nothing for %s (--timeout); it may be frozen "
                             "in the background, or the disk full",
                             request->pid, format_duration(patience_ns).text);
        }
        progress_show("waiting for the dump", 0, 0);
        if (sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = POLL_NS}) > 0)
            return log_error(-EINTR, "stopped before the dump was whole");
    }
}

struct dump_file *live_dump_take(pid_t pid, uint64_t patience_ns, bool includes_bitmaps)
{
    bool is_jvm = runs_jvm(proc_live_thread(pid));
    struct request request = {
        .pid = pid,
        .is_jvm = is_jvm,
        .includes_bitmaps = includes_bitmaps,
        .tool = is_jvm ? "jcmd" : "am",
        .folder_fd = -1,
        .output = -1,
        .checked = DUMP_HEADER_SIZE,
    };
    sigset_t signals, before;

    if (is_jvm && !catches_quit(pid)) {
        log_error(0, "process %d does not catch SIGQUIT, so jcmd could kill it", pid);
        return NULL;
    }
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, &before);
    int error = make_folder(&request) ?: start_tool(&request, &before)
                    ?: await_dump(&request, &signals, patience_ns);
    progress_hide();
    if (request.child) {
        kill(-request.child, SIGKILL);
        waitpid(request.child, NULL, 0);
    }
    if (request.output >= 0)
        close(request.output);
    remove_folder(&request);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (error)
        dump_file_close(request.file);
    return error ? NULL : request.file;
}
