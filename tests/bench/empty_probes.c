/* The floor of the benchmark: BPF programs that do nothing, on the very instructions of libc that
 * memtraced would probe. usage: empty_probes PID LIBC */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "capture/uprobe_link.h"
#include "probes/plans.h"

int main(int argc, char **argv)
{
    const struct bpf_insn do_nothing[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);

    elf_version(EV_CURRENT);
    struct module *libc = argc == 3 ? module_new(open(argv[2], O_RDONLY), argv[2], 0, 0) : NULL;
    struct probe_plan **plans = libc ? probe_plans_new(libc, true) : NULL,
                      *plan = plans ? plans[0] : NULL;
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", do_nothing, 2, &options);
    if (!plan || program < 0)
        return log_error(EXIT_FAILURE, "usage, as root: empty_probes PID LIBC");

    for (enum probe_program probe = 0; probe < PROBE_PROGRAM_COUNT; probe++) {
        array_for_each (address, plan->addresses[probe]) {
            uint64_t offset;

            if (!module_file_offset(libc, *address, &offset) ||
                uprobe_link_create(program, argv[2], &offset, 1, is_return_probe(probe),
                                   (pid_t)strtol(argv[1], NULL, 10)) < 0)
                return log_errno("cannot attach; the benchmark needs Linux 6.10") != 0;
        }
    }
    log_info("attached");
    pause();
    return EXIT_SUCCESS;
}
