/* The same bytes go to each end of the daemon's socket: as requests, and as a reply. */
#include "fuzz.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "service/client.h"
#include "service/server.h"
#include "view/table.h"

#define MOST_BYTES 4096

/* It reads only /proc, of one child that does nothing. */
static struct watch *the_watch(void)
{
    static struct watch_options options;
    static struct watch watch;

    if (options.selection.pids)
        return &watch;
    pid_t child = fork();
    if (!child && !prctl(PR_SET_PDEATHSIG, SIGKILL))
        pause();
    options = watch_defaults();
    options.ring_size = 0;
    arrput(options.selection.pids, child);
    REQUIRE(child > 0 && !watch_start(&watch, &options));
    return &watch;
}

/* Sets both ends of a connection. The first has sent these bytes, and will send no more. */
static void connect_and_send(int ends[2], const uint8_t *data, size_t size)
{
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && protocol_send(ends[0], data, size));
    shutdown(ends[0], SHUT_WR);
}

static void play_client(const uint8_t *data, size_t size)
{
    struct server *server = server_new(the_watch(), NULL);
    char ignored[MOST_BYTES];
    int ends[2];

    connect_and_send(ends, data, size);
    server_adopt(server, ends[1]);
    while (read(ends[0], ignored, sizeof(ignored)) > 0)
        continue;
    close(ends[0]);
    server_free(server);
}

static void play_daemon(const uint8_t *data, size_t size)
{
    struct summary *summaries = NULL;
    int ends[2];

    connect_and_send(ends, data, size);
    REQUIRE(!client_summaries(ends[1], &summaries) || !arrlen(summaries));
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        table_sort(summaries, column, false);
    table_print(stdout, summaries);
    arrfree(summaries);
    close(ends[0]);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t magic = PROTOCOL_MAGIC;
    uint8_t bytes[MOST_BYTES];

    /* It changes with each release, which must not spoil the inputs that are kept. */
    size = size < sizeof(bytes) ? size : sizeof(bytes);
    memcpy(bytes, data, size);
    for (uint8_t *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), "MAGI", 4));)
        at = mempcpy(at, &magic, sizeof(magic));
    play_client(bytes, size);
    play_daemon(bytes, size);
    return 0;
}
