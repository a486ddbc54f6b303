/* An ELF file, a dex file or a piece of JIT code that a target has, held open from the moment we
 * learn of it. */
#pragma once

#include <gelf.h>

#include "base/arch.h"

/* What others work out from a module, and keep for as long as it lasts. One thread uses each. */
enum annex {
    ANNEX_PLANS,
    ANNEX_UNWIND_TABLES,
    ANNEX_COUNT
};

struct module_annex {
    void *contents;
    void (*free)(void *contents); /* NULL until it has been filled */
};

/* Apart from its users and annexes it never changes once made, so all threads may read it. */
struct module {
    char *path;     /* "app.apk!/lib/x.so" for a library inside an archive */
    char *build_id; /* in hexadecimal; empty if it has none */
    int fd;         /* -1 if it is in `image` instead */
    uint8_t *image;
    bool is_dex;
    bool is_java;           /* a dex file, or code compiled from one */
    int debug_fd;           /* its separate debug file, or -1 */
    int supplement_fd;      /* the file into which dwz has moved shared DWARF, or -1 */
    int package_fd;         /* its .dwp file, or -1 */
    uint64_t archive_start; /* where the ELF begins in the file; 0 unless it is in an archive */
    uint64_t size;
    uint64_t modified_ns; /* of an ELF file, when we learnt of it */
    enum arch arch;
    uint64_t entry;
    bool is_library; /* a shared object that is not a program */
    bool is_loader;  /* the dynamic loader, which is a library too */
    bool is_bionic_linker;
    GElf_Phdr *load_segments;
    GElf_Phdr *code_segments;         /* those that are executable */
    struct module_registry *registry; /* its owner, if it has one */
    _Atomic uint32_t users;
    struct module_annex annexes[ANNEX_COUNT];
};

/* libelf's handles are not for sharing, so each reader opens its own. */
struct module_elf {
    Elf *elf;
    Elf *debug; /* NULL without a debug file */
    void *mapping;
    size_t mapping_size;
};

/* Takes `fd` over. Returns NULL if that part of the file is no ELF. */
struct module *module_new(int fd, const char *path, uint64_t archive_start, uint64_t size);
/* Takes `image` over, which is from malloc. Unless `is_dex`, it must be an ELF. */
struct module *module_of_image(uint8_t *image, size_t size, const char *path, bool is_dex);
struct module *module_of_dex_file(int fd, const char *path, uint64_t start, uint64_t size);
/* All of a dex module's bytes, for the caller to free; NULL if they cannot be read. */
uint8_t *module_read_dex(const struct module *module);
void module_free(struct module *module);

/* The registry may free a module that nobody holds. These take NULL too. */
const struct module *module_hold(const struct module *module);
void module_release(const struct module *module);
struct module_annex *module_annex(const struct module *module, enum annex annex);

/* Modules that are held together. All zeroes is an empty set. */
struct module_set {
    struct {
        const struct module *key;
    } *held;
};

/* Takes the caller's hold over, and returns the module. */
const struct module *module_set_keep(struct module_set *set, const struct module *module);
void module_set_clear(struct module_set *set);

/* Its `elf` is NULL if the file has been overwritten with another. */
struct module_elf module_open(const struct module *module);
void module_close(struct module_elf *opened);
/* The one of the two files that has DWARF, or NULL. */
Elf *module_get_dwarf_file(const struct module_elf *opened);

/* What is added to the ELF's addresses when `size` bytes from file offset `offset` are mapped at
 * `start` for this segment. Returns false if they hold nothing of it. */
bool module_segment_bias(const struct module *module, const GElf_Phdr *segment, uint64_t start,
                         uint64_t size, uint64_t offset, uint64_t *bias);
/* The same for the first code segment that they hold anything of. */
bool module_load_bias(const struct module *module, uint64_t start, uint64_t size, uint64_t offset,
                      uint64_t *bias);
bool module_file_offset(const struct module *module, uint64_t address, uint64_t *offset);
/* Returns how many bytes of code there were to read at `address`. */
size_t module_read_code(const struct module *module, uint64_t address, void *bytes, size_t size);

Elf_Scn *elf_section_named(Elf *elf, const char *name);
