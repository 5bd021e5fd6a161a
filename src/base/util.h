/* The few macros and types that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#define ARRAY_SIZE(array)                   (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index)           __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED                              __attribute__((unused))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* A view of bytes that somebody else owns. Not terminated. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

/* What follows the first `count` bytes. */
static inline struct bytes bytes_after(struct bytes bytes, size_t count)
{
    return (struct bytes){bytes.data + count, bytes.size - count};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Copies `bytes` as a terminated string. Fails, and writes nothing, if they do not fit. */
static inline bool bytes_to_string(struct bytes bytes, char *out, size_t capacity)
{
    if (bytes.size >= capacity)
        return false;
    if (bytes.size > 0)
        memcpy(out, bytes.data, bytes.size);
    out[bytes.size] = '\0';
    return true;
}
