#include "service/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"

#define MOST_LINKS 16
/* A daemon that was killed a moment ago holds the lock until the kernel has removed its probes. */
#define LOCK_TRIES 50
#define LOCK_PAUSE_US 20000

const char *state_folder_default(void)
{
    return access(ANDROID_SCRATCH, F_OK) ? "/var/lib/memtraced" : ANDROID_SCRATCH "/memtraced";
}

static bool is_trusted(const struct stat *status)
{
    return !status->st_uid || status->st_uid == geteuid();
}

static bool is_private(const struct stat *folder)
{
    return is_trusted(folder) && !(folder->st_mode & (S_IWGRP | S_IWOTH));
}

static int walk(const char *path, const char *whole, int *links_left);

static int follow(int link, const char *name, const char *whole, int *links_left)
{
    char target[PATH_MAX] = "";
    struct stat folder;

    if (stat(".", &folder) || !is_private(&folder))
        return log_error(
            -EPERM, "cannot use %s: %s is a symbolic link in a folder that others can write to",
            whole, name);
    if (!(*links_left)--)
        return log_error(-ELOOP, "cannot use %s: %s", whole, strerror(ELOOP));
    return readlinkat(link, "", target, sizeof(target) - 1) < 0 ? log_errno("cannot use %s", whole)
                                                                : walk(target, whole, links_left);
}

/* By descriptor, so that what is checked is what is entered. */
static int step(const char *name, const char *whole, int *links_left)
{
    int made = mkdir(name, 0700) ? errno : 0, fd = open(name, O_PATH | O_NOFOLLOW | O_CLOEXEC),
        error;
    struct stat status;

    if (fd < 0)
        return log_error(-errno, "cannot make %s: %s", whole, strerror(made ?: errno));
    if (!fstat(fd, &status) && S_ISLNK(status.st_mode))
        error = follow(fd, name, whole, links_left);
    else
        error = fchdir(fd) ? log_errno("cannot use %s", whole) : 0;
    close(fd);
    return error;
}

static int walk(const char *path, const char *whole, int *links_left)
{
    char *names = must_strdup(path), *rest;
    int error = *path == '/' ? step("/", whole, links_left) : 0;

    for (char *name = strtok_r(names, "/", &rest); name && !error;
         name = strtok_r(NULL, "/", &rest))
        error = step(name, whole, links_left);
    free(names);
    return error;
}

int state_file_open(const char *name)
{
    int fd = open(name, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;

    if (fd < 0)
        return -errno;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
        status.st_uid != geteuid() || fchmod(fd, 0600)) {
        close(fd);
        return -ELOOP;
    }
    return fd;
}

static int lock(const char *path)
{
    int fd = state_file_open(PID_FILE), tries = LOCK_TRIES;
    char other[16] = "";

    if (fd < 0)
        return log_error(fd, "cannot use %s/" PID_FILE ": %s", path, state_file_error(fd));
    while (flock(fd, LOCK_EX | LOCK_NB) && --tries)
        usleep(LOCK_PAUSE_US);
    if (!tries) {
        bool is_known = pread(fd, other, sizeof(other) - 1, 0) > 0;

        close(fd);
        return log_error(-EBUSY, "a daemon is already running in %s%s%.*s", path,
                         is_known ? ", as pid " : "", (int)strcspn(other, "\n"), other);
    }
    /* The lock is what counts, so a full disk is no reason to stop. */
    if (!ftruncate(fd, 0))
        dprintf(fd, "%d\n", getpid());
    return 0;
}

const char *state_file_error(int error)
{
    return error == -ELOOP ? "it is a link, or not a plain file of ours" : strerror(-error);
}

int state_folder_enter(const char *path)
{
    int links_left = MOST_LINKS, error = walk(path, path, &links_left);
    struct stat folder;

    if (error)
        return error;
    if (stat(".", &folder) || folder.st_uid != geteuid())
        return log_error(-EPERM, "cannot use %s: it belongs to another user", path);
    if (!is_private(&folder))
        return log_error(
            -EPERM,
            "cannot use %s: other users can write to it; name a new folder, or chmod it to 700",
            path);
    return lock(path);
}
