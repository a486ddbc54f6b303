/* What this kernel and our permissions allow. None of this prints anything. */
#pragma once

/* Why recording cannot work, and how to mend it, in one sentence; NULL if nothing is in the way. */
const char *kernel_privilege_problem(void);
const char *kernel_bpf_problem(void);
const char *kernel_uprobe_problem(void);

bool kernel_enforces_selinux(void);
#define SELINUX_ADVICE "use adb root or a su whose domain is permissive, or run setenforce 0"
/* Multi-uprobe links that cover every thread of a process (Linux 6.10). */
bool kernel_has_uprobe_links(void);

/* MEMTRACED_WITHOUT=links,return-probes,breakpoints,uprobes,bpf makes a new kernel stand in for an
 * old one. */
bool kernel_feature_is_withheld(const char *feature);
