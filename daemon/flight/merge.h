/* Shortens a stretch of one process's records to what they add up to. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns one tick and its records, which leave a model as all of `records` would, as an array for
 * the caller to arrfree. Only old collections are lost, and without `keeps_details` the picture,
 * parts, gaps and thread names of the address space. Items up to `last_old_item` are from before.
 */
uint8_t *records_merge(const uint8_t *records, size_t size, uint64_t last_old_item,
                       bool keeps_details);
