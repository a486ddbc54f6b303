#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/blocked_output.h"
#include "base/containers.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

constexpr unsigned READER_POLL_MICROSECONDS = 20000;

static int open_temporary(const char *path, char **temporary)
{
    *temporary = must_format("%.*s.memtraced-XXXXXX", (int)(text_base_name(path) - path), path);
    return mkostemp(*temporary, O_CLOEXEC);
}

static bool write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);

        if (written < 0 && errno != EAGAIN)
            return false;
        if (written < 0 && !wait_until_writable(fd)) {
            errno = EINTR;
            return false;
        }
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

/* Opens a FIFO or a device, and waits for a FIFO's reader only until we are asked to stop. */
static int open_stream(const char *path, bool is_fifo)
{
    uint64_t start_ns = awake_time_ns();

    for (;;) {
        int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

        if (fd >= 0 || !is_fifo || errno != ENXIO)
            return fd;
        if (is_wait_over(start_ns)) {
            errno = EINTR;
            return -1;
        }
        usleep(READER_POLL_MICROSECONDS);
    }
}

const char *output_file_get_obstacle(const char *path)
{
    struct stat found;

    if (lstat(path, &found) || S_ISREG(found.st_mode))
        return NULL;
    if (S_ISDIR(found.st_mode))
        return "folder";
    return S_ISLNK(found.st_mode) ? "symbolic link" : "special file";
}

int output_file_open(struct output_file *file, const char *path)
{
    const char *obstacle = output_file_get_obstacle(path);
    struct stat found;

    *file = (struct output_file){.fd = -1, .path = must_strdup(path)};
    if (!stat(path, &found) && (S_ISCHR(found.st_mode) || S_ISFIFO(found.st_mode))) {
        file->fd = open_stream(path, S_ISFIFO(found.st_mode));
    } else if (obstacle) {
        return log_error(-EINVAL, "cannot write %s: it is a %s", path, obstacle);
    } else {
        file->fd = open_temporary(path, &file->temporary);
    }
    return file->fd < 0 ? log_errno("cannot write %s", path) : 0;
}

int output_file_write(struct output_file *file, const void *bytes, size_t size)
{
    return write_all(file->fd, bytes, size) ? 0 : log_errno("cannot write %s", file->path);
}

int output_file_commit(struct output_file *file)
{
    if (file->temporary && rename(file->temporary, file->path))
        return log_errno("cannot write %s", file->path);
    free(file->temporary);
    file->temporary = NULL;
    return 0;
}

int output_file_close(struct output_file *file)
{
    int error = 0;

    if (file->fd >= 0 && file->temporary)
        unlink(file->temporary);
    if (file->fd >= 0 && close(file->fd))
        error = log_errno("cannot write %s", file->path);
    free(file->temporary);
    free(file->path);
    *file = (struct output_file){.fd = -1};
    return error;
}

int output_file_replace(const char *path, mode_t mode, const void *bytes, size_t size)
{
    char *temporary;
    int fd = open_temporary(path, &temporary);
    int error = fd < 0 || fchmod(fd, mode) || !write_all(fd, bytes, size) || rename(temporary, path)
                    ? -errno
                    : 0;

    if (fd >= 0 && error)
        unlink(temporary);
    if (fd >= 0)
        close(fd);
    free(temporary);
    return error;
}
