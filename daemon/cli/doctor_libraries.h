/* What `doctor` says of libraries and of one process. Each takes the JSON to add to, or NULL to
 * print text, and returns a negative errno after a message. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

int doctor_folder(const char *folder, json_t *json);
int doctor_process(pid_t pid, json_t *json);
