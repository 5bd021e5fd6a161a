/* Applying packets to a copy. Each entity takes only news that is later than its last. */
#include "internal.h"

/* `entity` is NULL to skip them. */
static void get_values(struct source *source, const struct replica_schema *schema, uint8_t *entity,
                       uint32_t first, uint32_t end, uint32_t mask)
{
    for (uint32_t i = first; i < end; i++, mask >>= 1) {
        const struct replica_field *field = &schema->fields[i];
        union {
            int32_t number;
            char text[REPLICA_MAX_TEXT];
        } value;

        if (!(mask & 1))
            continue;
        if (field->is_text)
            get_text(source, value.text, field->size);
        else
            value.number = get_signed(source);
        if (entity)
            memcpy(entity + field->offset, &value, field->size);
    }
}

static void get_changes(struct source *source, const struct replica_schema *schema, uint8_t *entity)
{
    uint32_t groups = get_unsigned(source);

    for (uint32_t first = 0; first < schema->field_count; first = group_end(schema, first))
        if (groups >> schema->fields[first].group & 1)
            get_values(source, schema, entity, first, group_end(schema, first),
                       get_unsigned(source));
}

/* Nothing is later than tick 0, so with that the record is only checked. */
static void get_record(struct source *source, struct replica_world *copy, enum record record,
                       uint32_t tick)
{
    const struct replica_schema *schema = copy->schema;
    struct replica_ref ref;

    ref.id = get_unsigned(source);
    ref.generation = get_unsigned(source);
    source->bad |= ref.id >= schema->max_entities || ref.generation == 0;
    if (source->bad)
        return;

    struct slot *slot = &copy->slots[ref.id];
    bool is_news = tick > slot->applied && (record != UPDATE || replica_find(copy, ref));
    uint8_t *entity = is_news ? entity_in(copy, copy->entities, ref.id) : NULL;

    if (is_news) {
        slot->applied = tick;
        slot->now = (struct state){ref.generation, record != DELETION};
    }
    if (record == CREATION)
        get_values(source, schema, entity, 0, schema->field_count, UINT32_MAX);
    else if (record == UPDATE)
        get_changes(source, schema, entity);
}

static bool get_records(struct source source, struct replica_world *copy, uint32_t tick)
{
    for (enum record record = DELETION; record < NO_RECORD; record++)
        for (uint32_t count = get_unsigned(&source); count > 0 && !source.bad; count--)
            get_record(&source, copy, record, tick);
    return !source.bad && source.left == 0;
}

static void note_received(struct replica_ack *ack, uint32_t sequence)
{
    uint32_t ahead = sequence - ack->latest;
    uint32_t behind = ack->latest - sequence;

    if (ahead > 0 && ahead < behind)
        *ack = (struct replica_ack){
            sequence,
            ahead > 32 ? 0 : (uint32_t)(((uint64_t)ack->earlier << 1 | 1) << (ahead - 1))};
    else if (behind > 0 && behind <= 32)
        ack->earlier |= 1U << (behind - 1);
}

bool replica_apply(struct replica_world *copy, const uint8_t *packet, size_t size)
{
    struct source source = {packet, size, false};
    uint32_t sequence = get_unsigned(&source);
    uint32_t tick = get_unsigned(&source);

    if (!get_records(source, copy, 0))
        return false;
    get_records(source, copy, tick);
    note_received(&copy->received, sequence);
    return true;
}

struct replica_ack replica_ack_of(const struct replica_world *copy)
{
    return copy->received;
}
