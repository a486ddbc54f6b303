/* Turns frames into name and symbol records. */
#pragma once

#include "symbols/module.h"

struct namer;

/* `names_so_far` is how many name records the trace already has. */
struct namer *namer_new(uint32_t names_so_far);
void namer_free(struct namer *namer);
/* Goes on with another trace, keeping what it has read from modules. */
void namer_switch(struct namer *namer, uint32_t names_so_far);
uint32_t namer_name_count(const struct namer *namer);

/* Appends to a growable array of bytes: nothing if the module has no name for that address. */
void namer_describe(struct namer *namer, uint8_t **records, uint32_t frame,
                    const struct module *module, uint64_t address);
