/*
 * One TCP connection, with or without TLS, that never waits. OpenSSL sees only memory, never the
 * socket, so it cannot raise SIGPIPE.
 */
#pragma once

#include <openssl/types.h>

#include "base/address.h"
#include "base/buffer.h"
#include "client/events.h"

enum channel_stage {
    STAGE_SHUT,
    STAGE_DIALING,
    STAGE_SECURING,
    STAGE_OPEN
};

/* Starts zeroed, but for `epoll`, with which it keeps its socket registered. */
struct channel {
    int epoll;
    SSL_CTX *trust; /* NULL without TLS */

    enum channel_stage stage;
    int fd;
    uint32_t watched;
    struct address peer;
    const char *name; /* that the peer's certificate must have */
    SSL *tls;
    struct buffer input;  /* plain; its user consumes it */
    struct buffer output; /* as it goes on the wire; its user bounds it */
    bool broken;          /* a write failed. Reading will too, after what had already come */
    bool ended;           /* by the server, in good order */
};

/* Turns TLS on for every later connection. NULL for `ca_file` takes the system's roots. */
bool channel_secure(struct channel *channel, const char *ca_file, struct failure *failure);

/* These three leave a channel that has failed for the caller to shut. `name` is borrowed. */
bool channel_dial(struct channel *channel, const struct address *peer, const char *name,
                  struct failure *failure);

/* Goes as far towards STAGE_OPEN as it can. */
bool channel_advance(struct channel *channel, struct failure *failure);

/* Reads once, 16 KiB at most. Returns how much came, or -1 at the connection's end. */
ssize_t channel_read(struct channel *channel, struct failure *failure);

/* Queues bytes on an open channel, and sends what the socket takes. */
void channel_write(struct channel *channel, struct bytes bytes);
void channel_flush(struct channel *channel);

/* Ends the connection, if any, and drops its buffers. */
void channel_shut(struct channel *channel);
void channel_free(struct channel *channel);
