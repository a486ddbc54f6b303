#include "trace/save.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/containers.h"
#include "trace/writer.h"

#define LONGEST_PROCESS_NAME 48

char *trace_save_name(const char *folder, const char *process, uint64_t pid, const char *occasion)
{
    char date[32], safe[LONGEST_PROCESS_NAME + 1], again[16] = "";
    time_t now = time(NULL);
    struct tm parts;

    strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    snprintf(safe, sizeof(safe), "%s", process);
    for (char *at = safe; *at; at++)
        *at = isascii(*at) && (isalnum(*at) || *at == '.') ? *at : '_';
    for (unsigned number = 2;; number++) {
        char *name =
            must_format("flight-%s-%s-%" PRIu64 "-%s%s.mtrace", date, safe, pid, occasion, again);
        char *path = must_format("%s/%s", folder, name);
        struct stat status;
        bool is_free = lstat(path, &status);

        free(path);
        if (is_free)
            return name;
        free(name);
        snprintf(again, sizeof(again), "-%u", number);
    }
}

int trace_save(const char *path, const uint8_t *records, size_t size)
{
    struct output_file file;
    int error = output_file_open(&file, path);
    struct trace_writer *writer = error ? NULL : trace_writer_new(&file);

    error = error ?: !writer ? -(errno ?: EIO) : trace_write(writer, records, size) ?: output_file_commit(&file);
    trace_writer_free(writer);
    return output_file_close(&file) ?: error;
}
