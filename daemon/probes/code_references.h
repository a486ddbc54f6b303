/* Finds the instructions of a module that branch to, or compute, one of a set of addresses. */
#pragma once

#include "symbols/module.h"

enum reference_kind {
    REFERENCE_ADDRESS, /* the address is computed, or loaded from */
    REFERENCE_BRANCH,  /* a call or a jump */
    REFERENCE_VENEER,  /* a linker's stub on 32-bit ARM, which only jumps there */
};

struct code_reference {
    uint64_t source; /* the instruction, or the first of a sequence that computes the address */
    uint64_t target;
    enum reference_kind kind;
};

struct reference_query {
    const struct module *module;
    uint64_t start, size;    /* the code to search */
    uint64_t got_address;    /* the base of i386's position-independent addresses */
    const uint64_t *targets; /* an array in ascending order */
};

/* Appends to the array `references`. It matches encodings at every possible position and does not
 * disassemble, so neither a jump table nor data among the code hides a reference. */
void code_references_find(const struct reference_query *query, struct code_reference **references);

/* For qsort and bsearch over uint64_t addresses. */
int compare_addresses(const void *left, const void *right);
