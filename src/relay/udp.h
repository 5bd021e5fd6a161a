/* UDP sockets that answer from the local address that was written to, in either family. */
#pragma once

#include <sys/socket.h>

#include "base/address.h"

/* Both ends of a datagram's way. */
struct path {
    struct address remote;
    struct in6_addr local;
    uint32_t scope; /* the interface, for a link-local peer */
};

struct udp_socket {
    int fd;
    bool v4; /* an IPv6 socket serves both families */
};

/* A socket for `ip`, not yet bound. The wildcard :: falls back to IPv4 on a host without IPv6. */
bool udp_open(struct udp_socket *udp, const struct in6_addr *ip);
bool udp_bind(struct udp_socket udp, const struct address *address);

/* One system call each. Receiving returns the datagram's whole size, which may exceed `capacity`.
 */
ssize_t udp_receive(struct udp_socket udp, void *buffer, size_t capacity, struct path *from);
bool udp_send(struct udp_socket udp, struct bytes datagram, const struct path *to);
