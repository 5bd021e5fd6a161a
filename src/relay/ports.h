/* The range of UDP ports from which each protocol-0 player gets one. For the main thread. */
#pragma once

#include "relay/udp.h"

struct port_range {
    uint16_t first;
    uint16_t last;
};

struct ports;

struct ports *ports_new(const struct in6_addr *ip, struct port_range range);
void ports_free(struct ports *ports);

/*
 * Binds a socket to a free port picked at random, skipping those that other programs hold. Returns
 * the port, or 0 with errno set.
 */
uint16_t ports_take(struct ports *ports, struct udp_socket *udp);

/* Once its socket is closed. */
void ports_release(struct ports *ports, uint16_t port);
