/* Writes small ELF files, for layouts and damage that no installed linker produces on request. */
#pragma once

#include "symbols/module.h"

#define TEST_ELF_CAPACITY 8

struct test_section {
    const char *name;
    uint64_t address;
    const void *bytes;
    size_t size;
    uint32_t segment_type; /* if set, the section gets a segment of its own; PT_LOAD is code */
};

struct test_symbol {
    const char *name;
    uint64_t address;
    uint64_t size;
    bool is_untyped; /* STT_NOTYPE, instead of STT_FUNC */
};

/* Each array ends at its first element that is all zeroes. */
struct test_elf {
    const char *path;
    uint16_t machine; /* EM_X86_64 if 0 */
    uint16_t type;    /* ET_DYN if 0 */
    uint64_t entry;
    struct test_section sections[TEST_ELF_CAPACITY];
    struct test_symbol symbols[TEST_ELF_CAPACITY]; /* global, in .dynsym */
    int64_t dynamic_tags[TEST_ELF_CAPACITY];
    GElf_Phdr segments[TEST_ELF_CAPACITY]; /* written as they are */
};

/* Returns the descriptor of a file in memory. */
int write_test_elf(const struct test_elf *description);
/* For the caller to module_free. */
struct module *create_test_module(const struct test_elf *description);
