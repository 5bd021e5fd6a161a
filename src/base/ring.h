/* A bounded queue of records from one thread to one other, with no lock and no allocation. */
#pragma once

#include <stdatomic.h>

#include "base/util.h"

enum {
    RING_SIZE = 1 << 20
};

/* Starts zeroed. */
struct ring {
    atomic_size_t written;
    size_t origin; /* the position at memory[0]; the writer moves it only while the ring is empty */
    uint8_t memory[RING_SIZE]; /* in between, to keep the counts on different cache lines */
    atomic_size_t read;
};

/* A record is a head, whose size both threads know, and a body. False if there is no room. */
bool ring_push(struct ring *ring, const void *head, size_t head_size, struct bytes body);

/* `body` has room for the largest that is pushed. False if the ring is empty. */
bool ring_pop(struct ring *ring, void *head, size_t head_size, uint8_t *body, size_t *body_size);
