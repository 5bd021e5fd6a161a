#include "base/ring.h"

static size_t copy_in(struct ring *ring, size_t position, const void *from, size_t size)
{
    size_t index = (position - ring->origin) % RING_SIZE;
    size_t first = MIN(size, RING_SIZE - index);

    memcpy(ring->memory + index, from, first);
    memcpy(ring->memory, (const uint8_t *)from + first, size - first);
    return position + size;
}

static size_t copy_out(const struct ring *ring, size_t position, void *to, size_t size)
{
    size_t index = (position - ring->origin) % RING_SIZE;
    size_t first = MIN(size, RING_SIZE - index);

    memcpy(to, ring->memory + index, first);
    memcpy((uint8_t *)to + first, ring->memory, size - first);
    return position + size;
}

bool ring_push(struct ring *ring, const void *head, size_t head_size, struct bytes body)
{
    size_t position = atomic_load_explicit(&ring->written, memory_order_relaxed);
    size_t used = position - atomic_load_explicit(&ring->read, memory_order_acquire);

    if (sizeof body.size + head_size + body.size > RING_SIZE - used)
        return false;
    if (used == 0)
        ring->origin = position; /* so a ring that keeps up never touches most of its pages */
    position = copy_in(ring, position, &body.size, sizeof body.size);
    position = copy_in(ring, position, head, head_size);
    position = copy_in(ring, position, body.data, body.size);
    atomic_store(&ring->written, position);
    return true;
}

bool ring_pop(struct ring *ring, void *head, size_t head_size, uint8_t *body, size_t *body_size)
{
    size_t position = atomic_load_explicit(&ring->read, memory_order_relaxed);

    if (position == atomic_load(&ring->written))
        return false;
    position = copy_out(ring, position, body_size, sizeof *body_size);
    position = copy_out(ring, position, head, head_size);
    position = copy_out(ring, position, body, *body_size);
    atomic_store_explicit(&ring->read, position, memory_order_release);
    return true;
}
