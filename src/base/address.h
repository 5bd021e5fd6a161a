/* IP addresses in one form for both families: IPv4 is held as ::ffff:a.b.c.d. */
#pragma once

#include <netinet/in.h>

#include "base/util.h"

struct address {
    struct in6_addr ip;
    uint16_t port;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

struct in6_addr ip_from_v4(struct in_addr v4);
bool ip_is_v4(const struct in6_addr *ip);
bool ip_is_wildcard(const struct in6_addr *ip);
bool ip_is_loopback(const struct in6_addr *ip);

static inline bool ip_equal(const struct in6_addr *a, const struct in6_addr *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline bool address_equal(const struct address *a, const struct address *b)
{
    return a->port == b->port && ip_equal(&a->ip, &b->ip);
}

/* Numeric forms only. IPv6 may stand in brackets. */
bool ip_parse(const char *text, struct in6_addr *ip);

struct address_text ip_format(const struct in6_addr *ip);
struct address_text address_format(const struct address *address); /* with the port */

struct address address_from_socket(const union socket_address *from);

/* Fills `to` in the address's own family, and returns its size. */
socklen_t address_to_socket(const struct address *address, union socket_address *to);
