/* Multi-uprobe links, which libbpf 1.1 and Debian 12's kernel headers do not know yet. */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)

/* Returns the link's descriptor, or a negative errno. */
int uprobe_link_create(int program, const char *path, const uint64_t *offsets, size_t count,
                       bool at_return, pid_t pid);
