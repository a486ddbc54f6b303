#include "view/json.h"

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"

#define STYLE (JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII)

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    char *valid = text_to_utf8(text);
    json_t *string = json_string_nocheck(valid);
    free(valid);
    return string;
}

json_t *json_text_owned(char *text)
{
    json_t *string = json_text(text);

    free(text);
    return string;
}

json_t *json_count(uint64_t number)
{
    return number > INT64_MAX ? json_real((double)number) : json_integer((json_int_t)number);
}

json_t *json_count_if(bool measured, uint64_t number)
{
    return measured ? json_count(number) : json_null();
}

json_t *json_seconds(uint64_t ns)
{
    uint64_t ms = ns / NS_PER_MS;

    return json_real((double)ms / 1000);
}

char *json_line(json_t *value)
{
    char *line = json_dumps(value, STYLE);

    json_decref(value);
    if (!line)
        out_of_memory();
    return line;
}

void json_print(FILE *out, json_t *value, bool indent)
{
    json_dumpf(value, out, STYLE | (indent ? JSON_INDENT(2) : 0));
    json_decref(value);
}

void json_print_members(FILE *out, json_t *object)
{
    json_dumpf(object, out, STYLE | JSON_EMBED);
    json_decref(object);
}
