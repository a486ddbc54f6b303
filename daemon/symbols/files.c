#include "symbols/files.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "proc/proc.h"

struct root root_open(pid_t tid)
{
    return (struct root){proc_open(tid, "root", O_PATH), proc_open(tid, "ns/mnt", O_RDONLY)};
}

void root_close(struct root *root)
{
    if (root->folder >= 0)
        close(root->folder);
    if (root->mounts >= 0)
        close(root->mounts);
    *root = (struct root){-1, -1};
}

int open_regular(int folder_fd, const char *path)
{
    int handle = openat(folder_fd, path, O_PATH | O_CLOEXEC), fd = -1;
    struct stat status;
    char again[32];

    if (handle < 0)
        return -1;
    snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
    if (!fstat(handle, &status) && S_ISREG(status.st_mode))
        fd = open(again, O_RDONLY | O_CLOEXEC);
    close(handle);
    return fd;
}

int open_regular_in_root(int root_fd, const char *path)
{
    return open_regular(root_fd, path + strspn(path, "/"));
}

int for_each_module_under(const char *folder, void (*visit)(const struct module *, void *),
                          void *context)
{
    char *roots[] = {(char *)folder, NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    int error = walk ? 0 : log_errno("cannot read %s", folder);

    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        int fd = entry->fts_info == FTS_F ? open_regular(AT_FDCWD, entry->fts_path) : -1;
        struct module *module = fd < 0 ? NULL : module_new(fd, entry->fts_path, 0, 0);

        if (module)
            visit(module, context);
        else if (entry->fts_level == FTS_ROOTLEVEL && entry->fts_errno)
            error = log_error(-entry->fts_errno, "cannot read %s: %s", folder,
                              strerror(entry->fts_errno));
        module_free(module);
    }
    if (walk)
        fts_close(walk);
    return error;
}
