#include "base/buffer.h"

#include <assert.h>
#include <stdlib.h>

enum {
    SMALLEST_CAPACITY = 256
};

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    size_t needed = buffer->size + size;

    if (buffer->start + needed > buffer->capacity) {
        /* Leaving as much room again as was moved keeps the cost for each byte constant. */
        size_t capacity = MAX(SMALLEST_CAPACITY, needed + buffer->size);
        uint8_t *memory = malloc(capacity);
        if (!memory)
            return NULL;
        if (buffer->size > 0)
            memcpy(memory, buffer->memory + buffer->start, buffer->size);
        free(buffer->memory);
        *buffer = (struct buffer){memory, 0, buffer->size, capacity};
    }
    return buffer->memory + buffer->start + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
    assert(buffer->start + buffer->size + size <= buffer->capacity);
    buffer->size += size;
}

bool buffer_append(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size == 0)
        return true;

    uint8_t *room = buffer_reserve(buffer, bytes.size);
    if (!room)
        return false;
    memcpy(room, bytes.data, bytes.size);
    buffer_commit(buffer, bytes.size);
    return true;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->start += size;
    buffer->size -= size;
    if (buffer->size == 0)
        buffer_clear(buffer);
}

void buffer_clear(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
