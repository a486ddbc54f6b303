/* Unwind rules from 32-bit ARM's .ARM.exidx. They hold at calls, not in a prologue or epilogue. */
#pragma once

#include "unwind/arm_frame.h"

/* The bytes of a module that the table and its longer entries lie in. */
struct exidx {
    const uint8_t *table;
    size_t table_size;
    uint32_t table_address;
    const uint8_t *extra; /* .ARM.extab */
    size_t extra_size;
    uint32_t extra_address;
};

/* It points into `elf`. Without a table it is empty. */
struct exidx exidx_of(Elf *elf);
/* For the caller to free; NULL where the table says nothing. */
struct frame_rule *exidx_rule_at(const struct exidx *exidx, uint32_t address);
