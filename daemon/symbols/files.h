/* Opens the files that hold a target's code and its debug information. Their paths come from the
 * target, so only regular files are ever opened for reading. */
#pragma once

#include "symbols/module.h"

/* A target's root folder. Its mounts last only as long as their namespace, so that is held too. */
struct root {
    int folder;
    int mounts;
};

struct root root_open(pid_t tid);
void root_close(struct root *root);

/* `path` is taken from the root of the target's mount namespace. Both return -1 on failure. */
int open_regular_in_root(int root_fd, const char *path);
int open_regular(int folder_fd, const char *path);

/* Calls `visit` with each ELF file under a folder. The module lasts for that call. */
int for_each_module_under(const char *folder, void (*visit)(const struct module *, void *),
                          void *context);
