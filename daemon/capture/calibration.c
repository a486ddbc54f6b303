#include "capture/calibration.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SMALLEST_PAGE 4096
#define LARGEST_KERNEL_STACK (128 * 1024)
#define RARE_EXIT_CODE 0xa7

/* The word that holds a page's address just below the registers is the task's stack. */
void calibrate_registers(struct task_copy *copy, struct task_layout *layout)
{
    copy->wanted_tid = (__u64)gettid();
    syscall(SYS_getpid);
    for (size_t at = 0; at < sizeof(copy->bytes) && !layout->regs; at += sizeof(__u64)) {
        __u64 word;

        memcpy(&word, copy->bytes + at, sizeof(word));
        if (word % SMALLEST_PAGE == 0 && copy->regs_address - word < LARGEST_KERNEL_STACK)
            *layout = (struct task_layout){.stack_field = at, .regs = copy->regs_address - word};
    }
}

/* exit_signal follows exit_code. */
void calibrate_exit_code(struct task_copy *copy, struct task_layout *layout)
{
    const int fields[] = {W_EXITCODE(RARE_EXIT_CODE, 0), SIGCHLD};
    pid_t child = fork();

    if (!child) {
        copy->wanted_tid = (__u64)gettid();
        _exit(RARE_EXIT_CODE);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    const __u8 *found = memmem(copy->bytes, sizeof(copy->bytes), fields, sizeof(fields));

    layout->exit_code = found ? (__u64)(found - copy->bytes) : 0;
}
