/* One player's requests for resources, answered in order and a part at a time. */
#pragma once

#include "net/stream.h"

enum {
    DOWNLOADS_MAX_WAITING = 256
};

/* Starts zeroed. */
struct downloads {
    struct download *first;
    struct download *last;
    uint32_t count;
};

/* There are fewer than DOWNLOADS_MAX_WAITING. Fails only for lack of memory. */
bool downloads_add(struct downloads *downloads, struct bytes name);

/*
 * Writes the next part or refusal, and returns its size. Writes nothing while the stream has other
 * output waiting, so that no packet is ever queued behind more than one part.
 */
size_t downloads_continue(struct downloads *downloads, struct stream *stream);

void downloads_clear(struct downloads *downloads);
