/*
 * Big-endian reading and writing that cannot leave its buffer. Past the end a reader gives zeros
 * and a writer only counts, so that a caller checks once, after the last field.
 */
#pragma once

#include "base/util.h"

struct reader {
    struct bytes rest;
    bool overrun;
};

static inline struct bytes read_bytes(struct reader *reader, size_t size)
{
    struct bytes taken = {reader->rest.data, size};

    if (size > reader->rest.size) {
        reader->overrun = true;
        return (struct bytes){reader->rest.data, 0};
    }
    reader->rest = bytes_after(reader->rest, size);
    return taken;
}

/* An unsigned integer of `size` bytes. */
static inline uint64_t read_number(struct reader *reader, size_t size)
{
    struct bytes bytes = read_bytes(reader, size);
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | bytes.data[i];
    return number;
}

static inline struct bytes read_string(struct reader *reader)
{
    return read_bytes(reader, (size_t)read_number(reader, 2));
}

struct writer {
    uint8_t *out;
    size_t capacity;
    size_t size; /* above the capacity if something did not fit */
};

static inline void write_bytes(struct writer *writer, struct bytes bytes)
{
    if (bytes.size > 0 && writer->size + bytes.size <= writer->capacity)
        memcpy(writer->out + writer->size, bytes.data, bytes.size);
    writer->size += bytes.size;
}

static inline void write_number(struct writer *writer, uint64_t number, size_t size)
{
    uint8_t bytes[sizeof number];

    for (size_t i = size; i-- > 0; number >>= 8)
        bytes[i] = (uint8_t)number;
    write_bytes(writer, (struct bytes){bytes, size});
}

static inline void write_string(struct writer *writer, struct bytes string)
{
    write_number(writer, string.size, 2);
    write_bytes(writer, string);
}
