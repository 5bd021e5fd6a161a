/* Sockets on 127.0.0.1. No target sends anything to an address that its input names. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

struct address loopback(uint16_t port);

/* Non-blocking, on a port that the kernel chooses. A SOCK_STREAM listens. */
int socket_open(int type, uint16_t *port);

/* -1 if nobody waits. Closing it resets the connection, so that no port stays in TIME_WAIT. */
int socket_accept(int listener);

/* Appends what has come. False once the other end has closed. */
bool socket_drain(int fd, struct buffer *input);

void socket_send_to(int fd, struct bytes datagram, struct address to);

/* Appends a packet with its header. `content` is a byte for the type, and then the payload. */
void append_packet(struct buffer *out, struct bytes content);
