/*
 * Standard input and output during a match. Neither may hold up the connection, and neither can be
 * made non-blocking, because other programs share them.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Starts zeroed, but for `longest`. */
struct input {
    struct buffer pending; /* less than `longest` bytes and one read */
    size_t longest;        /* a longer line comes in pieces */
    bool ended;
};

/* The next line, with its newline; empty if none is whole yet. Take it off `pending` once sent. */
struct bytes input_line(const struct input *input);

/* Call when standard input is readable, and there is no line. */
bool input_read(struct input *input, struct error *error);

struct output {
    struct buffer pending;
    bool is_terminal;
};

/* A terminal gets it escaped, with `sender` before each line. Anything else gets the very bytes. */
bool output_add(struct output *output, const char *sender, struct bytes message,
                struct error *error);

/* Whether to add no more for now. */
bool output_is_full(const struct output *output);

/* Writes what standard output takes without waiting. */
bool output_write(struct output *output, struct error *error);
