#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/units.h"
#include "capture/attachment.h"
#include "capture/kernel.h"
#include "capture/self_test.h"
#include "capture/sideband.h"
#include "capture/translation.h"
#include "cli/commands.h"
#include "cli/doctor_libraries.h"
#include "proc/proc.h"
#include "view/json.h"
#include "view/print.h"

#define YAMA_NO_PTRACE '3'

static const char help[] =
    "usage: memtraced doctor [--libs DIR | --pid PID] [--json]\n\n"
    "Says what this kernel and these permissions allow, and how to mend what they do not.\n"
    "Exits with 1 if the heap cannot be traced.\n\n"
    "      --libs DIR          instead, list what can be probed in the libraries under DIR\n"
    "  -p, --pid PID           the same for a process, with our figures beside dumpsys meminfo's\n"
    "      --json              for scripts\n";

enum verdict {
    VERDICT_OK,
    VERDICT_LIMITED,
    VERDICT_MISSING,
    VERDICT_UNTESTED
};
static const char *const verdict_names[] = {"ok", "limited", "missing", "untested"};

struct check {
    const char *name;
    enum verdict verdict;
    const char *detail;
};

struct examination {
    struct check *checks;
    bool can_record;
};

/* `problem` is NULL if all is well. */
static void add(struct examination *examination, const char *name, const char *fine,
                const char *problem, enum verdict if_problem)
{
    struct check check = {name, problem ? if_problem : VERDICT_OK, problem ?: fine};

    examination->can_record &= check.verdict != VERDICT_MISSING;
    arrput(examination->checks, check);
}

static void check_breakpoints(struct examination *examination, struct programs *programs)
{
    add(examination, "breakpoints",
        "32-bit ARM apps can have OutOfMemoryErrors, bitmaps and JNI references counted",
        self_test_breakpoints(programs)
            ? NULL
            : "hardware breakpoints fail a test on a child of ours, so 32-bit ARM apps have only "
              "their address space and the sampler: a kernel from late 2023 on may mend this",
        VERDICT_LIMITED);
}

static void check_with_programs(struct examination *examination)
{
    struct programs *programs = programs_new(
        &(struct program_choice){MIB, !kernel_uprobe_problem(), !kernel_uprobe_problem(),
                                 MAPPINGS_FROM_SEARCHES, NULL, false});
    static struct cpu_hotplug cpus[MAX_CPUS];
    struct sideband *sideband = sideband_new(SIDEBAND_SIZE, cpus);

    add(examination, "programs", "the kernel accepts them, and its BTF is not needed",
        programs ? NULL : "the kernel rejects them: see the message above", VERDICT_MISSING);
    add(examination, "perf_events", "libraries are seen as they are loaded",
        sideband ? NULL
                 : "refused: use a kernel with CONFIG_PERF_EVENTS, and allow perf_event_open",
        VERDICT_MISSING);
    if (programs && examination->can_record) {
        add(examination, "uprobe_links", "probes attach and detach quickly",
            programs_use_links(programs)
                ? NULL
                : "detaching takes seconds, and calls are missed for a moment if a process's "
                  "first thread exits early: Linux 6.10 mends both",
            VERDICT_LIMITED);
        add(examination, "return_probes", "safe for processes under seccomp",
            self_test_return_probes(programs)
                ? NULL
                : "they would kill a process under seccomp, so slower probes on ret instructions "
                  "are used: a newer stable kernel mends this",
            VERDICT_LIMITED);
        if (!KERNEL_IS_X86)
            check_breakpoints(examination, programs);
    }
    sideband_free(sideband);
    programs_free(programs);
    attachments_wait();
}

static struct examination examine(void)
{
    struct examination examination = {.can_record = true};
    char *ptrace_scope = read_whole_file("/proc/sys/kernel/yama/ptrace_scope", NULL);
    const char *no_privilege = kernel_privilege_problem();

    add(&examination, "privilege", "root, with the capabilities that tracing needs", no_privilege,
        VERDICT_MISSING);
    add(&examination, "uprobes", "malloc and free can be probed", kernel_uprobe_problem(),
        VERDICT_MISSING);
    add(&examination, "ptrace", "record can start a command",
        ptrace_scope && *ptrace_scope == YAMA_NO_PTRACE
            ? "kernel.yama.ptrace_scope is 3, so only --pid and --name work: lower it and reboot"
            : NULL,
        VERDICT_LIMITED);
    free(ptrace_scope);

    const char *no_bpf = no_privilege ? "only root can tell" : kernel_bpf_problem();
    add(&examination, "bpf", "with ring buffers", no_bpf,
        no_privilege ? VERDICT_UNTESTED : VERDICT_MISSING);
    if (!no_bpf)
        check_with_programs(&examination);
    if (kernel_enforces_selinux())
        add(&examination, "selinux", "it is enforcing, and allows all of this",
            examination.can_record ? NULL
                                   : "it is enforcing, and may be the cause; dmesg | grep avc "
                                     "shows its denials: " SELINUX_ADVICE,
            VERDICT_LIMITED);
    if (has_arm_translator())
        add(&examination, "translation", NULL,
            "in an app that has only ARM libraries, " TRANSLATED_ARM_EXPLANATION, VERDICT_LIMITED);
    return examination;
}

static void print_json(const struct examination *examination, const struct utsname *system)
{
    json_t *checks = json_array();

    array_for_each (check, examination->checks)
        json_array_append_new(checks,
                              json_pack("{ss ss ss}", "name", check->name, "status",
                                        verdict_names[check->verdict], "detail", check->detail));
    json_print(stdout,
               json_pack("{so so sb so}", "kernel", json_text(system->release), "machine",
                         json_text(system->machine), "can_record", examination->can_record,
                         "checks", checks),
               true);
    putchar('\n');
}

static void print_text(const struct examination *examination, const struct utsname *system)
{
    print_line(stdout, "Linux %s on %s", system->release, system->machine);
    array_for_each (check, examination->checks)
        print_line(stdout, "  %-8s  %-13s  %s", verdict_names[check->verdict], check->name,
                   check->detail);
    puts(examination->can_record
             ? "memtraced can record everything here."
             : "memtraced cannot trace the heap here. va and record --no-malloc need only /proc.");
}

static int examine_libraries(const char *folder, pid_t pid, bool json)
{
    json_t *object = json ? json_object() : NULL;
    int error = folder ? doctor_folder(folder, object) : doctor_process(pid, object);

    if (object && !error) {
        json_print(stdout, json_incref(object), true);
        putchar('\n');
    }
    json_decref(object);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"libs", required_argument, NULL, 'l'},
        {"pid", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct utsname system;
    const char *folder = NULL;
    pid_t pid = 0;
    bool json = false;

    for (int option; (option = next_option(&doctor_command, argc, argv, ":p:h", options)) >= 0;) {
        json |= option == 'j';
        folder = option == 'l' ? optarg : folder;
        if (option == 'p' && take_pid(&doctor_command, optarg, &pid))
            return EXIT_USAGE;
    }
    if (optind < argc || (folder && pid))
        return usage_error(&doctor_command, "give --libs DIR, --pid PID or neither");
    if (folder || pid)
        return examine_libraries(folder, pid, json);

    struct examination examination = examine();
    uname(&system);
    (json ? print_json : print_text)(&examination, &system);
    arrfree(examination.checks);
    return examination.can_record ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {"doctor", "check what this machine allows", help, run};
