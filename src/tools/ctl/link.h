/* A connection to the management port, with one deadline for all that happens on it. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

#define LINK_MAX_REPLY (512 * MIB) /* a million players take less */

struct link {
    int fd;
    uint64_t deadline_ms;
    struct buffer input;
};

/* Tries each of the host's addresses in turn. Close the link even after a failure. */
bool link_open(struct link *link, const char *host, uint16_t port, uint64_t timeout_ms,
               struct error *error);

/* Sends `line`, which ends in a newline, and returns the object that answers it, or NULL. */
json_t *link_ask(struct link *link, const char *line, struct error *error);

void link_close(struct link *link);
