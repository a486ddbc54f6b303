/* Reads fields and strings from the file. It needs the index. NO_OBJECT may be passed for any
 * object, and gives what a missing field gives, so that reads can be chained. */
#pragma once

#include "hprof/dump.h"

/* The field as `owner` declares it, since a subclass may use the name again. */
bool dump_field(const struct dump *dump, uint32_t object, const char *owner, const char *name,
                uint64_t *value);
/* 0 if there is no such field. */
uint64_t dump_number(const struct dump *dump, uint32_t object, const char *owner, const char *name);
uint32_t dump_reference(const struct dump *dump, uint32_t object, const char *owner,
                        const char *name);
uint32_t dump_get_static_reference(const struct dump *dump, const char *class_name,
                                   const char *name);
/* 0 unless `array` is an array of `type` whose contents are in the dump. */
uint32_t dump_get_length(const struct dump *dump, uint32_t array, enum value_type type);
/* `index` is less than what dump_get_length() gave. For a reference it returns the id. */
uint64_t dump_get_element(const struct dump *dump, uint32_t array, uint32_t index);
/* The start of a String or a char[] as UTF-8, which lives as long as the dump. NULL if it is
 * missing, empty or redacted. */
const char *dump_string(struct dump *dump, uint32_t object);
