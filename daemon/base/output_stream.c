#include "base/output_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/output_file.h"

struct output_stream {
    struct output_file file;
    gzFile packed;
    FILE *text;
    int cause; /* of the first failure */
};

static char *volatile unfinished;

static void remove_unfinished(void)
{
    if (unfinished)
        unlink(unfinished);
}

static void on_signal(int signal)
{
    remove_unfinished();
    raise(signal);
}

static void guard(const char *temporary)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU};
    struct sigaction old;

    unfinished = must_strdup(temporary);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (!sigaction(signals[i], NULL, &old) && old.sa_handler != SIG_IGN)
            sigaction(signals[i],
                      &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESETHAND}, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
    at_quick_exit(remove_unfinished);
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
    struct output_stream *stream = cookie;

    if (!stream->cause && gzfwrite(bytes, 1, size, stream->packed) != size)
        stream->cause = errno ?: EIO;
    return (ssize_t)size;
}

struct output_stream *output_stream_open(const char *path, bool is_gzipped)
{
    struct output_stream *stream = NEW(struct output_stream);
    mode_t mask = umask(0);

    umask(mask);
    if (!strcmp(path, "-"))
        stream->file =
            (struct output_file){dup(STDOUT_FILENO), must_strdup("to standard output"), NULL};
    else if (output_file_open(&stream->file, path))
        return output_stream_close(stream, false), NULL;
    if (stream->file.temporary) {
        guard(stream->file.temporary);
        fchmod(stream->file.fd, 0666 & ~mask);
    }
    /* zlib cannot resume a write, and here a signal ends the program. */
    if (strcmp(path, "-") != 0)
        fcntl(stream->file.fd, F_SETFL, 0);
    stream->packed = gzdopen(dup(stream->file.fd), is_gzipped ? "wb" : "wT");
    stream->text = fopencookie(stream, "w", (cookie_io_functions_t){.write = write_bytes});
    if (stream->packed && stream->text)
        return stream;
    log_errno("cannot write %s", path);
    output_stream_close(stream, false);
    return NULL;
}

FILE *output_stream_file(struct output_stream *stream)
{
    return stream->text;
}

int output_stream_close(struct output_stream *stream, bool keeps)
{
    if (!stream)
        return 0;
    if (stream->text)
        fclose(stream->text);
    if (stream->packed && gzclose(stream->packed) != Z_OK)
        stream->cause = stream->cause ?: errno ?: EIO;
    int error = !keeps          ? 0
                : stream->cause ? log_error(-stream->cause, "cannot write %s: %s",
                                            stream->file.path, strerror(stream->cause))
                                : output_file_commit(&stream->file);
    error = output_file_close(&stream->file) ?: error;
    char *name = unfinished;
    unfinished = NULL;
    free(name);
    free(stream);
    return error;
}
