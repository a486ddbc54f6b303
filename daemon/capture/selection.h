/* Which processes the user asked for. */
#pragma once

#include <sys/types.h>

/* Probing malloc slows a process, so a pattern that matches the whole machine is refused. */
#define MAX_SELECTED 64

struct selection {
    char **command; /* NULL-terminated; or else: */
    pid_t *pids;
    const char **names;
    const char **excluded; /* only in a watch */
};

/* The running processes that it stands for. Fails, with a message, if one is missing. */
int selection_resolve(const struct selection *selection, pid_t **pids);
/* Appends the running processes that match one of its names. */
void selection_match_names(const struct selection *selection, pid_t **pids);
/* Fails, with a message, unless it is a running process other than ourselves. */
int selection_check_pid(pid_t pid);

enum choice {
    CHOICE_NONE,
    CHOICE_ALONG,   /* it is watched because everything is */
    CHOICE_BY_NAME, /* by a pattern narrower than "*" */
    CHOICE_BY_PID,
};

/* For a watch, where an empty selection stands for every process. `tid` is a live thread. Whoever
 * keeps the selection says whether the pid is in it, since a later process may reuse that. */
enum choice selection_choice(const struct selection *selection, pid_t tid, bool has_chosen_pid);
bool selection_has_pid(const struct selection *selection, pid_t pid);
void selection_free(struct selection *selection);
