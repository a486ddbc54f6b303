/* Unwind rules from a module's .eh_frame and .debug_frame. */
#pragma once

#include "symbols/module.h"
#include "unwind/rule.h"

struct cfi;
struct exidx;

struct cfi *cfi_new(const struct module *module);
void cfi_free(struct cfi *cfi);

const struct exidx *cfi_exidx(const struct cfi *cfi);
/* For the caller to free; NULL where the tables say nothing. */
struct frame_rule *cfi_rule_at(struct cfi *cfi, uint64_t address);
