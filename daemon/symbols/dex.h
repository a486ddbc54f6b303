/* Which method of a dex file holds an offset, and at which line. The file may be a standard one,
 * one of a container (version 41), or CompactDex. Offsets count from its header. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* That of CompactDex, which is the longest. */
#define DEX_HEADER_SIZE 0x88

struct dex;

struct dex_place {
    char *method; /* "package.Class.method", for the caller to free */
    char *file;   /* likewise; NULL if unknown */
    uint64_t line;
};

/* From the header to the end of the data that the file uses, some of which other dex files may
 * share. 0 if it is no dex header. */
size_t dex_size(const uint8_t header[DEX_HEADER_SIZE]);

struct dex_range {
    uint64_t start, end;
};

/* The part that holds the file's own bytecode, and overlaps that of no other dex file. */
struct dex_range dex_get_code_range(const uint8_t header[DEX_HEADER_SIZE]);

/* The bytes must outlive it. They come from a target, and are trusted in nothing. */
struct dex *dex_new(const uint8_t *bytes, size_t size);
void dex_free(struct dex *dex);
bool dex_find(const struct dex *dex, uint64_t offset, struct dex_place *place);
