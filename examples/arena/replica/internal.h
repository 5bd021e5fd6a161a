/* What the module's own files share. */
#pragma once

#include "replica.h"
#include "varint.h"

struct state {
    uint32_t generation;
    bool alive;
};

struct slot {
    struct state now;

    /* At the owner, as of the last commit, with the ticks at which things changed */
    struct state committed;
    uint32_t came_or_went;
    uint32_t changed[REPLICA_MAX_FIELDS];

    uint32_t applied; /* in a copy: the tick of the last news of it */
};

struct replica_world {
    const struct replica_schema *schema;
    struct slot *slots;
    uint8_t *entities;
    uint8_t *committed;
    uint32_t tick;
    struct replica_ack received;
};

/* The sections of a packet, in their order. */
enum record {
    DELETION,
    CREATION,
    UPDATE,
    NO_RECORD
};

static inline uint8_t *entity_in(const struct replica_world *world, uint8_t *array, uint32_t id)
{
    return array + id * world->schema->entity_size;
}

/* The index after the last field of the group that begins at `first`. */
static inline uint32_t group_end(const struct replica_schema *schema, uint32_t first)
{
    uint32_t end = first;

    while (end < schema->field_count && schema->fields[end].group == schema->fields[first].group)
        end++;
    return end;
}
