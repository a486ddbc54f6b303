/* What /proc says of a process. Any of it can fail at any time, because the process has gone. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define THREAD_NAME_SIZE 16

/* A whole file, with a NUL added, for the caller to free. NULL sets errno. `size` may be NULL. */
char *read_whole_file(const char *path, size_t *size);
char *proc_read(pid_t pid, const char *file);
int proc_open(pid_t pid, const char *file, int flags);

/* Arrays for the caller to arrfree. */
pid_t *proc_processes(void);
pid_t *proc_threads(pid_t pid);

/* A thread that is not on its way out, the first if it can be; 0 if there is none. Once the first
 * thread has exited, most of /proc/PID is empty, and /proc/TID stands in for it. */
pid_t proc_live_thread(pid_t pid);
bool proc_thread_is_live(pid_t pid, pid_t tid);

/* The package name of an app, or else the program's base name. For the caller to free.
 * A process that is exiting has no command line, and keeps the `known` name unless that is empty.
 */
char *proc_name(pid_t tid, const char *known);
/* Every Android app has one name from ActivityThread.main until it is bound to its package. */
bool is_placeholder_name(const char *name);
bool proc_name_matches(pid_t tid, const char *glob);
void proc_thread_name(pid_t tid, char name[THREAD_NAME_SIZE]);

/* Is this thread the last of its process that is not on its way out, or being killed itself? */
bool proc_is_ending(pid_t pid, pid_t tid);

struct proc_memory {
    uint64_t size; /* 0 once the process has gone */
    uint64_t resident;
    uint64_t heap_start; /* 0 if hidden from us */
    bool is_stopped;
};

struct proc_memory proc_memory(pid_t tid);

/* -1 if they cannot be counted. */
long proc_count_descriptors(pid_t tid);
/* 32 or 64, by its program's header; 0 if that cannot be read. */
unsigned proc_bits(pid_t tid);
/* A number that changes with exec; 0 if the process has gone, or is in the middle of one. */
uint64_t proc_program_mark(pid_t tid);
/* The number after a label in a file of lines such as "VmSwap: 12 kB"; -1 if it is not there. */
long long proc_number_in(const char *text, const char *field);
/* A number in /proc/PID/status, such as "Tgid"; -1 if it is not there. */
long long proc_status_number(pid_t pid, const char *field);
/* The wait status of a process that has ended and not been reaped; -1 otherwise. */
int proc_exit_status(pid_t pid);
