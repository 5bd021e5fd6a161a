#include "tools/client/lines.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "tools/client/screen.h"

#define READ_SIZE    (64 * KIB)
#define OUTPUT_LIMIT (8 * MIB)

/* Up to and with the first newline, or all of `text`. */
static struct bytes first_line(struct bytes text)
{
    const uint8_t *end = memchr(text.data, '\n', text.size);

    return end ? (struct bytes){text.data, (size_t)(end - text.data) + 1} : text;
}

static bool ends_with(struct bytes text, uint8_t last)
{
    return text.size > 0 && text.data[text.size - 1] == last;
}

struct bytes input_line(const struct input *input)
{
    struct bytes text = buffer_bytes(&input->pending);
    struct bytes line = first_line((struct bytes){text.data, MIN(text.size, input->longest)});

    if (ends_with(line, '\n') || line.size == input->longest || input->ended)
        return line;
    return bytes_of("");
}

bool input_read(struct input *input, struct error *error)
{
    uint8_t *room = buffer_reserve(&input->pending, READ_SIZE);
    ssize_t size = room ? read(STDIN_FILENO, room, READ_SIZE) : -1;

    if (size < 0)
        return errno == EINTR || errno == EAGAIN || fail_errno(error, "cannot read the input");
    buffer_commit(&input->pending, (size_t)size);
    input->ended = size == 0;
    return true;
}

static bool add_for_people(struct buffer *out, const char *sender, struct bytes message)
{
    do {
        struct bytes line = first_line(message);

        message = bytes_after(message, line.size);
        line.size -= ends_with(line, '\n');
        line.size -= ends_with(line, '\r');
        if (!screen_escape(out, bytes_of(sender)) || !buffer_append(out, bytes_of("> ")) ||
            !screen_escape(out, line) || !buffer_append(out, bytes_of("\n")))
            return false;
    } while (message.size > 0);
    return true;
}

bool output_add(struct output *output, const char *sender, struct bytes message,
                struct error *error)
{
    return (output->is_terminal ? add_for_people(&output->pending, sender, message)
                                : buffer_append(&output->pending, message)) ||
           fail(error, "out of memory");
}

bool output_is_full(const struct output *output)
{
    return output->pending.size >= OUTPUT_LIMIT;
}

bool output_write(struct output *output, struct error *error)
{
    struct pollfd watch = {.fd = STDOUT_FILENO, .events = POLLOUT};

    /* A pipe that is writable has room for PIPE_BUF bytes. */
    while (output->pending.size > 0 && poll(&watch, 1, 0) > 0) {
        struct bytes text = buffer_bytes(&output->pending);
        ssize_t size = write(STDOUT_FILENO, text.data, MIN(text.size, PIPE_BUF));

        if (size < 0)
            return errno == EINTR || errno == EAGAIN ||
                   fail_errno(error, "cannot write the output");
        buffer_consume(&output->pending, (size_t)size);
    }
    return true;
}
