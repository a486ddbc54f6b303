#include "service/client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/containers.h"
#include "service/state_folder.h"

/* Naming a trace's frames can take a while, and nothing else does. */
#define PATIENT_SECONDS 60
#define PROMPT_SECONDS 5

static void set_patience(int fd, int option, time_t seconds)
{
    setsockopt(fd, SOL_SOCKET, option, &(struct timeval){.tv_sec = seconds},
               sizeof(struct timeval));
}

int client_connect(const char *state_folder)
{
    int folder = open(state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (folder < 0)
        return -errno;
    /* The folder's own path may be too long for an address. */
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_FILE, folder);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    set_patience(fd, SO_SNDTIMEO, PROMPT_SECONDS);
    int error = fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) ? -errno
                : protocol_trusts(fd)                                               ? 0
                                                                                    : -EPERM;
    close(folder);
    if (error && fd >= 0)
        close(fd);
    return error ?: fd;
}

int client_ask(int fd, enum request_type type, uint64_t id, uint8_t **reply)
{
    struct request request = {PROTOCOL_MAGIC, type, id};
    struct reply header;

    set_patience(fd, SO_RCVTIMEO, type == REQUEST_SUMMARIES ? PROMPT_SECONDS : PATIENT_SECONDS);
    if (!protocol_send(fd, &request, sizeof(request)) ||
        !protocol_receive(fd, &header, sizeof(header)))
        return -EPIPE;
    if (header.magic != PROTOCOL_MAGIC || header.size > LARGEST_REPLY)
        return -EPROTO;
    array_clear(*reply);
    /* In pieces, so that a size which is only claimed takes no memory. */
    for (size_t piece; (piece = MIN(header.size - arrlenu(*reply), MIB));) {
        if (!protocol_receive(fd, arraddnptr(*reply, piece), piece))
            return -EPIPE;
    }
    arrput(*reply, '\0');
    (void)arrpop(*reply);
    return header.is_refusal ? -ECANCELED : 0;
}

static bool is_sound(const struct summary *summary)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        if (summary->risks[subject] >= RISK_COUNT)
            return false;
    }
    return summary->risk < RISK_COUNT && summary->record.ending < ENDING_COUNT &&
           memchr(summary->name, '\0', sizeof(summary->name));
}

int client_summaries(int fd, struct summary **summaries)
{
    uint8_t *reply = NULL;
    int error = client_ask(fd, REQUEST_SUMMARIES, 0, &reply);
    size_t count = error ? 0 : arrlenu(reply) / sizeof(**summaries);

    array_clear(*summaries);
    array_append(*summaries, reply, count);
    arrfree(reply);
    array_for_each (summary, *summaries)
        error = error ?: is_sound(summary) ? 0 : -EPROTO;
    if (error)
        array_clear(*summaries);
    return error;
}
