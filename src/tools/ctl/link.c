#include "tools/ctl/link.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <poll.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/descriptor.h"

#define READ_SIZE (64 * KIB)

/* Fails with errno ETIMEDOUT at the deadline. */
static bool await(const struct link *link, short event)
{
    struct pollfd watched = {.fd = link->fd, .events = event};

    for (uint64_t now; (now = clock_ms()) < link->deadline_ms;) {
        int ready = poll(&watched, 1, (int)MIN(link->deadline_ms - now, INT_MAX));

        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready > 0;
    }
    errno = ETIMEDOUT;
    return false;
}

static bool connect_to(struct link *link, const struct addrinfo *place)
{
    int result = 0;

    descriptor_close(link->fd);
    link->fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (link->fd < 0 ||
        (connect(link->fd, place->ai_addr, place->ai_addrlen) != 0 && errno != EINPROGRESS) ||
        !await(link, POLLOUT) ||
        getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &result, &(socklen_t){sizeof result}) != 0)
        return false;
    errno = result;
    return result == 0;
}

static struct addrinfo *resolve(const char *host, uint16_t port, struct error *error)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *places;
    struct in6_addr ip;
    char service[sizeof "65535"];

    snprintf(service, sizeof service, "%u", port);

    /* getaddrinfo() takes no brackets around an IPv6 address. */
    int result =
        getaddrinfo(ip_parse(host, &ip) ? ip_format(&ip).text : host, service, &hints, &places);
    if (result == 0)
        return places;
    fail(error, "%s", gai_strerror(result));
    return NULL;
}

bool link_open(struct link *link, const char *host, uint16_t port, uint64_t timeout_ms,
               struct error *error)
{
    *link = (struct link){.fd = -1, .deadline_ms = clock_ms() + timeout_ms};

    struct addrinfo *places = resolve(host, port, error);
    const struct addrinfo *place = places;

    if (!places)
        return false;
    while (place && !connect_to(link, place))
        place = place->ai_next;

    bool connected = place || fail_errno(error, "cannot connect");
    freeaddrinfo(places);
    return connected;
}

static bool send_all(struct link *link, struct bytes rest, struct error *error)
{
    while (rest.size > 0) {
        ssize_t size =
            await(link, POLLOUT) ? send(link->fd, rest.data, rest.size, MSG_NOSIGNAL) : -1;

        if (size < 0 && errno != EAGAIN)
            return fail_errno(error, "cannot send the command");
        rest = bytes_after(rest, (size_t)MAX(size, 0));
    }
    return true;
}

static bool receive_more(struct link *link, struct error *error)
{
    if (link->input.size > LINK_MAX_REPLY)
        return fail(error, "the reply is larger than %zu MiB", LINK_MAX_REPLY / MIB);

    uint8_t *room = buffer_reserve(&link->input, READ_SIZE);
    ssize_t size = room && await(link, POLLIN) ? recv(link->fd, room, READ_SIZE, 0) : -1;

    if (size == 0)
        return fail(error, "the connection closed before the whole reply came");
    if (size < 0 && errno != EAGAIN)
        return fail_errno(error, "no reply");
    buffer_commit(&link->input, (size_t)MAX(size, 0));
    return true;
}

/* The size of the first line of input, with its newline; 0 on failure. */
static size_t receive_line(struct link *link, struct error *error)
{
    for (size_t searched = 0;;) {
        struct bytes input = buffer_bytes(&link->input);
        const uint8_t *newline = memchr(input.data + searched, '\n', input.size - searched);

        if (newline)
            return (size_t)(newline - input.data) + 1;
        searched = input.size;
        if (!receive_more(link, error))
            return 0;
    }
}

json_t *link_ask(struct link *link, const char *line, struct error *error)
{
    size_t size = send_all(link, bytes_of(line), error) ? receive_line(link, error) : 0;

    if (size == 0)
        return NULL;

    json_t *reply =
        json_loadb((const char *)buffer_bytes(&link->input).data, size, JSON_ALLOW_NUL, NULL);
    buffer_consume(&link->input, size);
    if (json_is_object(reply))
        return reply;
    json_decref(reply);
    fail(error, "the reply is not a JSON object: is that the management port?");
    return NULL;
}

void link_close(struct link *link)
{
    descriptor_close(link->fd);
    buffer_clear(&link->input);
}
