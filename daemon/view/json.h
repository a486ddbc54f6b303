/* What every JSON view needs on top of Jansson. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "model/model.h"

/* A target's text need not be UTF-8. NULL becomes null. */
json_t *json_text(const char *text);
/* The same for a text that it then frees. */
json_t *json_text_owned(char *text);
json_t *json_count(uint64_t number);
json_t *json_count_if(bool measured, uint64_t number);
json_t *json_seconds(uint64_t ns);

/* Takes the value over, and returns it as one line for the caller to free. */
char *json_line(json_t *value);
/* Both take the value over. The second prints an object's members without its braces, so that the
 * caller can stream a long array after them. */
void json_print(FILE *out, json_t *value, bool indent);
void json_print_members(FILE *out, json_t *object);
