/*
 * What one copy still lacks. A field goes out if it changed after the tick that the copy has
 * acknowledged for its entity, even if it has changed back: the copy may have seen it in between.
 */
#include <assert.h>
#include <stdlib.h>

#include "internal.h"

enum {
    REMEMBERED = 256,                   /* packets; the ack of an older one is ignored */
    MOST_OVERHEAD = 5 * VARINT_MAX_SIZE /* the sequence, the tick and three counts */
};

struct span {
    uint32_t sequence;
    uint32_t tick;
    uint32_t first; /* id; the range may wrap around */
    uint32_t count;
};

struct replica_sender {
    const struct replica_world *world;
    uint32_t began;  /* the tick before which no deletion concerns this copy */
    uint32_t tick;   /* that is being sent */
    uint32_t cursor; /* the next id */
    uint32_t left;   /* ids that this tick has yet to cover */
    uint32_t sequence;
    struct span sent[REMEMBERED];
    uint32_t acknowledged[]; /* a tick for each id */
};

struct replica_sender *replica_sender_new(const struct replica_world *world)
{
    struct replica_sender *sender =
        calloc(1, sizeof *sender + world->schema->max_entities * sizeof sender->acknowledged[0]);

    if (sender) {
        sender->world = world;
        sender->began = world->tick;
    }
    return sender;
}

void replica_sender_free(struct replica_sender *sender)
{
    free(sender);
}

static uint32_t id_at(const struct replica_sender *sender, const struct span *span, uint32_t index)
{
    return (span->first + index) % sender->world->schema->max_entities;
}

/* A bit for each field from `first` to before `end`. */
static uint32_t changes(const struct replica_sender *sender, uint32_t id, uint32_t first,
                        uint32_t end)
{
    uint32_t mask = 0;

    for (uint32_t i = first; i < end; i++)
        if (sender->world->slots[id].changed[i] > sender->acknowledged[id])
            mask |= 1U << (i - first);
    return mask;
}

static enum record record_for(const struct replica_sender *sender, uint32_t id)
{
    const struct slot *slot = &sender->world->slots[id];
    bool unheard_of = slot->came_or_went > sender->acknowledged[id];

    if (!slot->committed.alive)
        return unheard_of && slot->came_or_went > sender->began ? DELETION : NO_RECORD;
    if (unheard_of)
        return CREATION;
    return changes(sender, id, 0, sender->world->schema->field_count) ? UPDATE : NO_RECORD;
}

static void put_values(struct sink *sink, const struct replica_world *world, uint32_t id,
                       uint32_t first, uint32_t mask)
{
    for (uint32_t i = first; i < world->schema->field_count && mask; i++, mask >>= 1) {
        const struct replica_field *field = &world->schema->fields[i];
        const void *value = entity_in(world, world->committed, id) + field->offset;

        if ((mask & 1) && field->is_text)
            put_text(sink, value);
        else if (mask & 1)
            put_signed(sink, *(const int32_t *)value);
    }
}

static void put_changes(struct sink *sink, const struct replica_sender *sender, uint32_t id)
{
    const struct replica_schema *schema = sender->world->schema;
    uint32_t groups = 0;

    for (uint32_t i = 0; i < schema->field_count; i++)
        groups |= changes(sender, id, i, i + 1) << schema->fields[i].group;
    put_unsigned(sink, groups);
    for (uint32_t first = 0; first < schema->field_count; first = group_end(schema, first)) {
        uint32_t mask = changes(sender, id, first, group_end(schema, first));

        if (mask)
            put_unsigned(sink, mask);
        put_values(sink, sender->world, id, first, mask);
    }
}

static void put_record(struct sink *sink, const struct replica_sender *sender, uint32_t id,
                       enum record record)
{
    put_unsigned(sink, id);
    put_unsigned(sink, sender->world->slots[id].committed.generation);
    if (record == CREATION)
        put_values(sink, sender->world, id, 0, UINT32_MAX);
    else if (record == UPDATE)
        put_changes(sink, sender, id);
}

/* Widens the span for as long as its records fit, and counts them. Returns how many in all. */
static uint32_t measure(const struct replica_sender *sender, struct span *span, size_t capacity,
                        uint32_t counts[static NO_RECORD])
{
    struct sink counter = {.size = MOST_OVERHEAD};
    uint32_t total = 0;

    for (; span->count < sender->left; span->count++) {
        uint32_t id = id_at(sender, span, span->count);
        enum record record = record_for(sender, id);

        if (record == NO_RECORD)
            continue;
        put_record(&counter, sender, id, record);
        if (counter.size > capacity)
            break;
        counts[record]++;
        total++;
    }
    return total;
}

size_t replica_least_capacity(const struct replica_schema *schema)
{
    size_t size = MOST_OVERHEAD + 3 * VARINT_MAX_SIZE; /* the id, the generation and the groups */

    /* Each field takes at most a byte of its group's mask. A text's size takes two. */
    for (uint32_t i = 0; i < schema->field_count; i++)
        size += 1 + (schema->fields[i].is_text ? schema->fields[i].size + 1 : VARINT_MAX_SIZE);
    return size;
}

size_t replica_write(struct replica_sender *sender, uint8_t *packet, size_t capacity)
{
    struct span span = {sender->sequence + 1, sender->world->tick, sender->cursor, 0};
    struct sink sink = {.capacity = capacity};
    uint32_t counts[NO_RECORD] = {0};

    assert(capacity >= replica_least_capacity(sender->world->schema));
    if (sender->tick != span.tick)
        sender->left = sender->world->schema->max_entities;
    sender->tick = span.tick;
    if (measure(sender, &span, capacity, counts) == 0)
        return 0;
    sender->cursor = id_at(sender, &span, span.count);
    sender->left -= span.count;
    sender->sent[++sender->sequence % REMEMBERED] = span;

    sink.out = packet;
    put_unsigned(&sink, span.sequence);
    put_unsigned(&sink, span.tick);
    for (enum record record = DELETION; record < NO_RECORD; record++) {
        put_unsigned(&sink, counts[record]);
        for (uint32_t i = 0; i < span.count; i++)
            if (record_for(sender, id_at(sender, &span, i)) == record)
                put_record(&sink, sender, id_at(sender, &span, i), record);
    }
    return sink.size;
}

static void acknowledge_one(struct replica_sender *sender, uint32_t sequence)
{
    struct span *span = &sender->sent[sequence % REMEMBERED];

    if (span->sequence != sequence)
        return;
    for (uint32_t i = 0; i < span->count; i++) {
        uint32_t *tick = &sender->acknowledged[id_at(sender, span, i)];

        if (*tick < span->tick)
            *tick = span->tick;
    }
    span->count = 0;
}

void replica_acknowledge(struct replica_sender *sender, struct replica_ack ack)
{
    acknowledge_one(sender, ack.latest);
    for (uint32_t bit = 0; bit < 32; bit++)
        if (ack.earlier >> bit & 1)
            acknowledge_one(sender, ack.latest - bit - 1);
}
