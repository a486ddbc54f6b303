#include "service/server.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "service/protocol.h"
#include "service/state_folder.h"

#define SEND_SECONDS 10
#define PAUSE_AFTER_FAILURE_US 100000

struct client {
    struct server *server;
    int fd;
    _Atomic uint64_t heard_ns; /* 0 until its first request */
    bool is_sent_away;
    uint64_t *traced; /* the processes whose malloc is traced at its wish */
};

struct server {
    struct watch *watch;
    struct store *store;
    int listener;
    pthread_t acceptor;
    pthread_mutex_t lock;
    pthread_cond_t client_left;
    struct client **clients;
};

static bool reply(const struct client *client, bool is_refusal, const void *bytes, size_t size)
{
    struct reply header = {PROTOCOL_MAGIC, is_refusal, size};

    return protocol_send(client->fd, &header, sizeof(header)) &&
           protocol_send(client->fd, bytes, size);
}

static bool reply_with_refusal(const struct client *client, const char *refusal)
{
    return reply(client, refusal, refusal, refusal ? strlen(refusal) : 0);
}

static bool send_or_save(const struct client *client, struct flight *flight,
                         const struct summary *summary, bool saves)
{
    struct server *server = client->server;

    if (saves && !server->store)
        return reply_with_refusal(client, "there is no state folder");
    uint8_t *records = keeper_trace(server->watch->keeper, flight);
    char *path = saves ? store_trace(server->store, summary, "saved", records) : NULL;
    bool is_sent = path    ? reply(client, false, path, strlen(path))
                   : saves ? reply_with_refusal(client, strerror(errno))
                           : reply(client, false, records, arrlenu(records));

    free(path);
    arrfree(records);
    return is_sent;
}

/* By id, since the pid may be another process's by now. */
static const char *set_tracing(struct client *client, uint64_t id, bool is_on)
{
    struct watch *watch = client->server->watch;
    struct summary summary;
    struct flight *flight = keeper_find(watch->keeper, id, &summary);

    flight_release(flight);
    for (ptrdiff_t i = arrlen(client->traced) - 1; i >= 0; i--) {
        if (client->traced[i] == id)
            arrdel(client->traced, i);
    }
    const char *refusal = !flight || summary.record.ending
                              ? "the process has ended"
                              : watcher_trace(&watch->capture, (pid_t)summary.record.pid, is_on);
    if (is_on && !refusal)
        arrput(client->traced, id);
    return refusal;
}

static bool answer(struct client *client, const struct request *request)
{
    struct keeper *keeper = client->server->watch->keeper;
    struct summary summary;
    bool is_sent;

    if (request->type == REQUEST_SUMMARIES) {
        struct summary *summaries = keeper_summaries(keeper);

        is_sent = reply(client, false, summaries, arrlenu(summaries) * sizeof(*summaries));
        arrfree(summaries);
    } else if (request->type >= REQUEST_START_TRACING) {
        is_sent = reply_with_refusal(
            client, set_tracing(client, request->id, request->type == REQUEST_START_TRACING));
    } else {
        struct flight *flight = keeper_find(keeper, request->id, &summary);

        is_sent = flight ? send_or_save(client, flight, &summary, request->type == REQUEST_SAVE)
                         : reply_with_refusal(client, "the process has ended");
        flight_release(flight);
    }
    return is_sent;
}

static void *serve(void *argument)
{
    struct client *client = argument;
    struct server *server = client->server;
    struct request request;

    while (protocol_receive(client->fd, &request, sizeof(request))) {
        if (request.magic != PROTOCOL_MAGIC || request.type >= REQUEST_TYPE_COUNT) {
            reply_with_refusal(client, "that is no request");
            break;
        }
        client->heard_ns = boot_time_ns();
        if (!answer(client, &request))
            break;
    }
    /* A viewer that has gone must not leave a process slowed. */
    while (arrlen(client->traced))
        set_tracing(client, client->traced[0], false);
    arrfree(client->traced);
    pthread_mutex_lock(&server->lock);
    for (ptrdiff_t i = 0; i < arrlen(server->clients); i++) {
        if (server->clients[i] == client)
            arrdel(server->clients, i);
    }
    close(client->fd);
    free(client);
    pthread_cond_broadcast(&server->client_left);
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

static void make_room(struct server *server)
{
    struct client *quietest = NULL;
    size_t count = 0;

    array_for_each (client, server->clients) {
        if ((*client)->is_sent_away)
            continue;
        count++;
        if (!quietest || (*client)->heard_ns < quietest->heard_ns)
            quietest = *client;
    }
    if (quietest && count >= MOST_CLIENTS) {
        quietest->is_sent_away = true;
        shutdown(quietest->fd, SHUT_RDWR);
    }
    while (arrlen(server->clients) >= 2 * MOST_CLIENTS)
        pthread_cond_wait(&server->client_left, &server->lock);
}

void server_adopt(struct server *server, int fd)
{
    struct client *client = NEW(struct client);

    client->server = server;
    client->fd = fd;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = SEND_SECONDS},
               sizeof(struct timeval));
    pthread_mutex_lock(&server->lock);
    make_room(server);
    arrput(server->clients, client);
    pthread_detach(thread_start("client", serve, client));
    pthread_mutex_unlock(&server->lock);
}

static void *accept_clients(void *argument)
{
    struct server *server = argument;

    /* EINVAL is what shutdown() leaves. */
    for (int fd;
         (fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0 || errno != EINVAL;) {
        if (fd < 0)
            usleep(PAUSE_AFTER_FAILURE_US);
        else if (protocol_trusts(fd))
            server_adopt(server, fd);
        else
            close(fd);
    }
    return NULL;
}

struct server *server_new(struct watch *watch, struct store *store)
{
    struct server *server = NEW(struct server);

    *server = (struct server){.watch = watch,
                              .store = store,
                              .listener = -1,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .client_left = PTHREAD_COND_INITIALIZER};
    return server;
}

int server_listen(struct server *server)
{
    struct sockaddr_un address = {AF_UNIX, SOCKET_FILE};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    unlink(SOCKET_FILE);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN)) {
        int error = log_errno("cannot listen on %s/" SOCKET_FILE, store_path(server->store));

        if (fd >= 0)
            close(fd);
        return error;
    }
    server->listener = fd;
    server->acceptor = thread_start("acceptor", accept_clients, server);
    return 0;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    if (server->listener >= 0) {
        unlink(SOCKET_FILE);
        shutdown(server->listener, SHUT_RDWR);
        pthread_join(server->acceptor, NULL);
        close(server->listener);
    }
    pthread_mutex_lock(&server->lock);
    array_for_each (client, server->clients)
        shutdown((*client)->fd, SHUT_RDWR);
    while (arrlen(server->clients))
        pthread_cond_wait(&server->client_left, &server->lock);
    pthread_mutex_unlock(&server->lock);
    arrfree(server->clients);
    free(server);
}
