#include "common/objects.h"

#include <string.h>

#include "common/text.h"

enum group {
    POSITION,
    PHYSICS,
    HEALTH,
    NAME,
    SCORE
};

/* clang-format off */
static const struct replica_field fields[] = {
    REPLICA_NUMBER(struct object, POSITION, at.x),
    REPLICA_NUMBER(struct object, POSITION, at.y),
    REPLICA_NUMBER(struct object, POSITION, heading),
    REPLICA_NUMBER(struct object, POSITION, steps),
    REPLICA_NUMBER(struct object, PHYSICS,  kind),
    REPLICA_NUMBER(struct object, PHYSICS,  velocity.x),
    REPLICA_NUMBER(struct object, PHYSICS,  velocity.y),
    REPLICA_NUMBER(struct object, HEALTH,   health),
    REPLICA_TEXT  (struct object, NAME,     name),
    REPLICA_NUMBER(struct object, SCORE,    kills),
    REPLICA_NUMBER(struct object, SCORE,    deaths),
};
/* clang-format on */

const struct replica_schema object_schema = {fields, COUNT_OF(fields), sizeof(struct object),
                                             MAX_OBJECTS};

void objects_print(const struct replica_world *world, FILE *file)
{
    const char *object;

    for (struct replica_ref ref = {0}; (object = replica_next(world, &ref));) {
        fprintf(file, "object %u.%u", ref.id, ref.generation);
        for (const struct replica_field *field = fields; field < fields + COUNT_OF(fields);
             field++) {
            union {
                int32_t number;
                char text[REPLICA_MAX_TEXT];
            } value;

            memcpy(&value, object + field->offset, field->size);
            if (field->is_text)
                fprintf(file, " %s=\"%s\"", field->name, make_printable(value.text));
            else
                fprintf(file, " %s=%d", field->name, value.number);
        }
        fputc('\n', file);
    }
    fputc('\n', file);
}
