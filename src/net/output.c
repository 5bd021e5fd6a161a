#include "net/output.h"

#include <assert.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "base/descriptor.h"

void output_add_span(struct output *output, const struct file_span *span)
{
    assert(output->span.size == 0 && span->size > 0);
    output->span = *span;
    output->before_span = output->bytes.size;
}

static void consume_span(struct file_span *span, size_t size)
{
    span->offset += size;
    span->size -= size;
    if (size > 0 && span->size == 0)
        span->release(span->token);
}

/* Each of these makes one try, and says whether another could succeed. */

static bool send_bytes(struct output *output, struct transport transport, ssize_t *sent)
{
    struct bytes bytes = buffer_bytes(&output->bytes);

    if (output->span.size > 0) {
        bytes.size = output->before_span;
        *sent = send(transport.fd, bytes.data, bytes.size, MSG_NOSIGNAL | MSG_MORE);
        output->before_span -= (size_t)MAX(*sent, 0);
    } else {
        *sent = transport_send(transport, bytes);
    }
    if (*sent > 0)
        buffer_consume(&output->bytes, (size_t)*sent);
    return *sent == (ssize_t)bytes.size;
}

static bool send_span(struct file_span *span, int socket, ssize_t *sent)
{
    static const uint8_t zeros[4096];
    off_t offset = (off_t)span->offset;
    *sent = sendfile(socket, span->fd, &offset, span->size);
    if (*sent == 0)
        *sent = send(socket, zeros, MIN(span->size, sizeof zeros), MSG_NOSIGNAL);
    consume_span(span, (size_t)MAX(*sent, 0));

    /*
     * sendfile() corks each piece but its last. If it stops early, the corked piece fills the
     * socket, and waits 200 ms for a rest that cannot come. Setting this option pushes it out.
     */
    if (*sent > 0 && span->size > 0)
        socket_set(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    return *sent > 0;
}

bool output_flush(struct output *output, struct transport transport)
{
    ssize_t sent = 0;
    bool go_on = true;

    while (go_on && output_size(output) > 0)
        if (output->span.size > 0 && output->before_span == 0)
            go_on = send_span(&output->span, transport.fd, &sent);
        else
            go_on = send_bytes(output, transport, &sent);
    return sent >= 0 || errno == EAGAIN;
}

void output_clear(struct output *output)
{
    buffer_clear(&output->bytes);
    consume_span(&output->span, output->span.size);
}
