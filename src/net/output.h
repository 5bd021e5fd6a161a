/* What waits to be sent on a socket: bytes, with at most one span of a file among them. */
#pragma once

#include "base/buffer.h"
#include "net/stream.h"
#include "net/transport.h"

/* Starts zeroed. */
struct output {
    struct buffer bytes;
    struct file_span span;
    size_t before_span; /* how many of the bytes go first */
};

static inline size_t output_size(const struct output *output)
{
    return output->bytes.size + output->span.size;
}

void output_add_span(struct output *output, const struct file_span *span);

/* Sends as much as the socket takes. False if the peer is gone. */
bool output_flush(struct output *output, struct transport transport);

void output_clear(struct output *output);
