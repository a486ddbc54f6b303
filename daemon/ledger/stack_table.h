/* Gives each distinct frame and stack a number. Stacks form a tree in which callers are shared. */
#pragma once

#include "ledger/backtrace.h"

#define STACK_TABLE_DEFAULT_NODES 8000000

struct module;
struct stack_table;

struct frame {
    const struct module *module; /* NULL for code that no file holds */
    uint64_t address;            /* in the ELF file's own terms, or absolute without a file */
    uint32_t published;          /* its number in the trace, once it has one */
};

struct stack_node {
    uint32_t frame;
    uint32_t caller;
    uint32_t published;
};

/* A thread's previous stack, outermost first. Most of the next one is the same. */
struct stack_hint {
    uint32_t depth;
    struct {
        uint32_t frame, node;
    } path[MAX_FRAMES + 1];
};

struct stack_table *stack_table_new(uint32_t max_nodes);
void stack_table_free(struct stack_table *table);

/* Frames are numbered from 1 without gaps. Returns FRAME_CUT when the table is full. */
uint32_t stack_table_add_frame(struct stack_table *table, const struct module *module,
                               uint64_t address);
/* Returns STACK_UNKNOWN when the table is full and does not hold this stack. */
uint32_t stack_table_add(struct stack_table *table, const struct backtrace *backtrace,
                         struct stack_hint *hint);

struct frame *stack_table_frame(struct stack_table *table, uint32_t frame);
struct stack_node *stack_table_node(struct stack_table *table, uint32_t stack);
