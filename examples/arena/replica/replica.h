/*
 * Keeps copies of a world of entities up to date over datagrams. It needs only the C library: to
 * use it in another game, take this folder. test.c shows it at work.
 *
 * The owner changes its world, commits a tick, and asks each copy's sender for packets. A packet
 * holds what has changed in one range of ids since the copy last acknowledged that range. It is
 * complete in itself, so packets may be lost, doubled and reordered, and each that arrives is of
 * use.
 *
 *     packet    sequence tick  count deletion...  count creation...  count update...
 *     deletion  id generation
 *     creation  id generation  value...                   every field, in the table's order
 *     update    id generation  groups (fields value...)...  two bit masks say which have changed
 *
 * Everything is a varint, but for the characters of a text. A world lasts for 2^32 ticks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REPLICA_MAX_FIELDS = 32,
    REPLICA_MAX_TEXT = 256,
};

/* A member of the game's own struct: an int32_t, or a terminated array of char. */
struct replica_field {
    const char *name;
    uint32_t group; /* counted from 0; a group's fields stand together */
    bool is_text;
    size_t offset;
    size_t size;
};

/* clang-format off */
#define REPLICA_NUMBER(type, group, member) {#member, group, false, offsetof(type, member), sizeof(int32_t)}
#define REPLICA_TEXT(type, group, member)   {#member, group, true, offsetof(type, member), sizeof((type *)0)->member}
/* clang-format on */

struct replica_schema {
    const struct replica_field *fields;
    uint32_t field_count;
    size_t entity_size;
    uint32_t max_entities;
};

/* Once its entity is gone it finds nothing, even if the id is in use again. Zeroed, it is none. */
struct replica_ref {
    uint32_t id;
    uint32_t generation;
};

/* Which packets have come: the latest, and a bit for each of the 32 before it. */
struct replica_ack {
    uint32_t latest;
    uint32_t earlier;
};

/* The owner's world, or a copy. The schema outlives it. NULL when out of memory. */
struct replica_world *replica_world_new(const struct replica_schema *schema);
void replica_world_free(struct replica_world *world);

void *replica_find(const struct replica_world *world, struct replica_ref ref);

/* The next entity by id, or NULL. `*ref` starts zeroed. Entities may come and go between calls. */
void *replica_next(const struct replica_world *world, struct replica_ref *ref);

/* ---- The owner ---- */

/* A zeroed entity, which stays where it is. NULL if the world is full. */
void *replica_create(struct replica_world *world, struct replica_ref *ref);
void replica_remove(struct replica_world *world, struct replica_ref ref);

/* Ends a tick. Senders know only what has been committed. */
void replica_commit(struct replica_world *world);

/* One for each copy, which starts empty. NULL when out of memory. */
struct replica_sender *replica_sender_new(const struct replica_world *world);
void replica_sender_free(struct replica_sender *sender);

/* The smallest packet that can carry any one entity. */
size_t replica_least_capacity(const struct replica_schema *schema);

/*
 * Writes this tick's next packet and returns its size, or 0 after the last. `capacity` is at least
 * the above. Stop sooner to save bandwidth: the next tick goes on from there.
 */
size_t replica_write(struct replica_sender *sender, uint8_t *packet, size_t capacity);
void replica_acknowledge(struct replica_sender *sender, struct replica_ack ack);

/* ---- A copy ---- */

/* False, and nothing changes, if the packet is malformed. */
bool replica_apply(struct replica_world *copy, const uint8_t *packet, size_t size);

/* To be sent to the owner now and then, by any way that may lose it. */
struct replica_ack replica_ack_of(const struct replica_world *copy);
