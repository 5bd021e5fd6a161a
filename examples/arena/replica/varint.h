/*
 * Reading and writing that cannot leave its buffer. Past the end a reader gives zeros and a writer
 * only counts, so that a caller checks once, after the last field.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    VARINT_MAX_SIZE = 5
};

struct source {
    const uint8_t *next;
    size_t left;
    bool bad;
};

struct sink {
    uint8_t *out;
    size_t capacity;
    size_t size; /* above the capacity if something did not fit */
};

static inline void put_byte(struct sink *sink, uint8_t byte)
{
    if (sink->size < sink->capacity)
        sink->out[sink->size] = byte;
    sink->size++;
}

static inline uint8_t get_byte(struct source *source)
{
    if (source->left == 0) {
        source->bad = true;
        return 0;
    }
    source->left--;
    return *source->next++;
}

/* Seven bits to a byte, the lowest first. The high bit says that more follow. */
static inline void put_unsigned(struct sink *sink, uint32_t number)
{
    for (; number > 0x7f; number >>= 7)
        put_byte(sink, (uint8_t)(number | 0x80));
    put_byte(sink, (uint8_t)number);
}

static inline uint32_t get_unsigned(struct source *source)
{
    uint64_t number = 0;
    uint8_t byte = 0x80;

    for (unsigned shift = 0; shift < 7 * VARINT_MAX_SIZE && (byte & 0x80); shift += 7) {
        byte = get_byte(source);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    source->bad |= (byte & 0x80) || number > UINT32_MAX;
    return (uint32_t)number;
}

/* 0, -1, 1, -2 and so on become 0, 1, 2, 3, so that small numbers stay short. */
static inline void put_signed(struct sink *sink, int32_t number)
{
    put_unsigned(sink, number < 0 ? ~((uint32_t)number << 1) : (uint32_t)number << 1);
}

static inline int32_t get_signed(struct source *source)
{
    uint32_t folded = get_unsigned(source);

    return folded & 1 ? -(int32_t)(folded >> 1) - 1 : (int32_t)(folded >> 1);
}

static inline void put_text(struct sink *sink, const char *text)
{
    put_unsigned(sink, (uint32_t)strlen(text));
    while (*text)
        put_byte(sink, (uint8_t)*text++);
}

/* Fills all of `text`: zeros follow the last character. */
static inline void get_text(struct source *source, char *text, size_t capacity)
{
    uint32_t size = get_unsigned(source);

    memset(text, 0, capacity);
    source->bad |= size >= capacity;
    for (uint32_t i = 0; i < size && !source->bad; i++) {
        text[i] = (char)get_byte(source);
        source->bad |= text[i] == '\0';
    }
}
