/* The format of ByteDance's Tailor: ART's HPROF without record lengths, serial numbers and the
 * contents of byte and char arrays. */
#pragma once

#include <stdio.h>

#include "hprof/dump_file.h"

#define TAILOR_MAGIC "JAVA PROFILE 6.0.1"

/* Writes `source` to the seekable `out` as HPROF 1.0.3. Returns NULL, or for a damaged `source`
 * the cause and the offset, for the caller to free; `out` then has the records before it. */
char *tailor_expand(struct dump_file *source, FILE *out);
