/* Entities, and when each of their fields last changed. */
#include <assert.h>
#include <stdlib.h>

#include "internal.h"

struct replica_world *replica_world_new(const struct replica_schema *schema)
{
    struct replica_world *world = malloc(sizeof *world);

    assert(schema->field_count <= REPLICA_MAX_FIELDS);
    for (uint32_t i = 0; i < schema->field_count; i++)
        assert(schema->fields[i].size <= REPLICA_MAX_TEXT && schema->fields[i].group < 32);
    if (!world)
        return NULL;
    *world = (struct replica_world){.schema = schema,
                                    .slots = calloc(schema->max_entities, sizeof *world->slots),
                                    .entities = calloc(schema->max_entities, schema->entity_size),
                                    .committed = calloc(schema->max_entities, schema->entity_size)};
    if (world->slots && world->entities && world->committed)
        return world;
    replica_world_free(world);
    return NULL;
}

void replica_world_free(struct replica_world *world)
{
    if (!world)
        return;
    free(world->slots);
    free(world->entities);
    free(world->committed);
    free(world);
}

void *replica_find(const struct replica_world *world, struct replica_ref ref)
{
    bool found = ref.id < world->schema->max_entities && world->slots[ref.id].now.alive &&
                 world->slots[ref.id].now.generation == ref.generation;

    return found ? entity_in(world, world->entities, ref.id) : NULL;
}

void *replica_next(const struct replica_world *world, struct replica_ref *ref)
{
    for (uint32_t id = ref->generation ? ref->id + 1 : 0; id < world->schema->max_entities; id++)
        if (world->slots[id].now.alive) {
            *ref = (struct replica_ref){id, world->slots[id].now.generation};
            return entity_in(world, world->entities, id);
        }
    return NULL;
}

/* The lowest id that is free, as low ids are the shortest on the wire. */
void *replica_create(struct replica_world *world, struct replica_ref *ref)
{
    for (uint32_t id = 0; id < world->schema->max_entities; id++) {
        struct state *state = &world->slots[id].now;

        if (state->alive)
            continue;
        *state = (struct state){state->generation % UINT32_MAX + 1, true};
        *ref = (struct replica_ref){id, state->generation};
        return memset(entity_in(world, world->entities, id), 0, world->schema->entity_size);
    }
    return NULL;
}

void replica_remove(struct replica_world *world, struct replica_ref ref)
{
    if (replica_find(world, ref))
        world->slots[ref.id].now.alive = false;
}

static void commit_fields(struct replica_world *world, uint32_t id)
{
    const struct replica_schema *schema = world->schema;
    const uint8_t *now = entity_in(world, world->entities, id);
    uint8_t *before = entity_in(world, world->committed, id);

    for (uint32_t i = 0; i < schema->field_count; i++) {
        const struct replica_field *field = &schema->fields[i];

        if (memcmp(now + field->offset, before + field->offset, field->size) != 0)
            world->slots[id].changed[i] = world->tick;
    }
    memcpy(before, now, schema->entity_size);
}

void replica_commit(struct replica_world *world)
{
    world->tick++;
    for (uint32_t id = 0; id < world->schema->max_entities; id++) {
        struct slot *slot = &world->slots[id];

        if (slot->now.alive != slot->committed.alive ||
            slot->now.generation != slot->committed.generation)
            slot->came_or_went = world->tick;
        slot->committed = slot->now;
        if (slot->now.alive)
            commit_fields(world, id);
    }
}
