/* Clients of the daemon's socket that misbehave. Each scenario takes the socket and a count. */
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "workload.h"

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    CHECK(!connect(fd, (struct sockaddr *)&address, sizeof(address)));
    return fd;
}

/* Every reply begins with it, even that to a bad request. */
static uint32_t learn_magic(const char *path)
{
    uint32_t words[4] = {0};
    int fd = connect_to(path);

    CHECK(write(fd, words, sizeof(words)) > 0 && read(fd, words, sizeof(words)) > 0);
    close(fd);
    return words[0];
}

/* Half of them stop in the middle of a request. */
static void silent(char **arguments)
{
    for (size_t i = 0; i < number(arguments[1]); i++)
        send(connect_to(arguments[0]), "abc", i % 2 * 3, MSG_NOSIGNAL);
    wait_for_go();
}

static void garbage(char **arguments)
{
    uint32_t magic = learn_magic(arguments[0]), words[256], state = 1;

    for (size_t i = 0; i < number(arguments[1]); i++) {
        int fd = connect_to(arguments[0]);

        for (size_t word = 0; word < sizeof(words) / sizeof(words[0]); word++) {
            state = state * 1664525 + 1013904223;
            /* Half are near enough to be taken for requests, about processes that do not exist. */
            words[word] = i % 2 || word % 4 > 1 ? state : word % 4 ? (state >> 16) % 6 : magic;
        }
        send(fd, words, sizeof(words), MSG_NOSIGNAL);
        close(fd);
    }
    wait_for_go();
}

/* They ask and ask, and never read. */
static void deaf(char **arguments)
{
    uint32_t request[4] = {learn_magic(arguments[0])};

    for (size_t i = 0; i < number(arguments[1]); i++) {
        int fd = connect_to(arguments[0]);

        while (send(fd, request, sizeof(request), MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
            continue;
    }
    wait_for_go();
}

WORKLOAD_MAIN(SCENARIO(silent), SCENARIO(garbage), SCENARIO(deaf))
