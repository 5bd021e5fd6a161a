#include "common/container.h"

#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

#include "replica/varint.h"

enum {
    THEN_16_BITS = 0x80,
    THEN_32_BITS = 0x81
};

void container_clear(struct container *container)
{
    for (int32_t i = 0; container->chunks && i < container->chunk_count; i++)
        free(container->chunks[i].packed);
    free(container->entities);
    free(container->variables);
    free(container->chunks);
    *container = (struct container){0};
}

/* Chunks */

bool chunk_pack(struct chunk *chunk, const uint8_t *content)
{
    uLong size = compressBound((uLong)chunk->unpacked_size);

    chunk->packed = malloc(size);
    if (!chunk->packed || compress2(chunk->packed, &size, content, (uLong)chunk->unpacked_size,
                                    Z_BEST_COMPRESSION) != Z_OK)
        return false;
    chunk->packed_size = (int32_t)size;
    return true;
}

bool chunk_unpack(const struct chunk *chunk, uint8_t *content)
{
    uLong size = (uLong)chunk->unpacked_size;

    return uncompress(content, &size, chunk->packed, (uLong)chunk->packed_size) == Z_OK;
}

/* A piece at a time, and no further than it claims to go. */
static bool chunk_is_sound(const struct chunk *chunk)
{
    z_stream stream = {.next_in = chunk->packed, .avail_in = (uInt)chunk->packed_size};
    uint8_t piece[4096];
    int status = inflateInit(&stream);

    while (status == Z_OK && stream.total_out <= (uLong)chunk->unpacked_size) {
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END && stream.avail_in == 0 &&
           stream.total_out == (uLong)chunk->unpacked_size;
}

/* Reading */

static uint32_t get_bits(struct source *source, unsigned count)
{
    uint32_t bits = 0;

    for (unsigned shift = 0; shift < count; shift += 8)
        bits |= (uint32_t)get_byte(source) << shift;
    return bits;
}

static int32_t get_int(struct source *source)
{
    uint8_t first = get_byte(source);

    if (first == THEN_16_BITS)
        return (int16_t)get_bits(source, 16);
    return first == THEN_32_BITS ? (int32_t)get_bits(source, 32) : (int8_t)first;
}

static float get_float(struct source *source)
{
    uint32_t bits = get_bits(source, 32);
    float number;

    memcpy(&number, &bits, sizeof number);
    return number;
}

static bool get_string(struct source *source, char text[static CONTAINER_TEXT_SIZE],
                       struct failure *failure)
{
    for (size_t i = 0; i < CONTAINER_TEXT_SIZE; i++) {
        int32_t character = get_int(source);

        if (character < INT8_MIN || character > UINT8_MAX)
            return failed(failure, "a string has the character %d", character);
        text[i] = (char)character;
        if (character == 0)
            return true;
    }
    return failed(failure, "a string is longer than %d bytes", CONTAINER_TEXT_SIZE - 1);
}

static void get_entity(struct source *source, struct map_entity *entity)
{
    entity->x = get_float(source);
    entity->y = get_float(source);
    entity->z = get_float(source);
    entity->type = get_int(source);
    for (size_t i = 0; i < ENTITY_ATTRIBUTES; i++)
        entity->attributes[i] = get_int(source);
}

static bool get_variable(struct source *source, struct variable *variable, struct failure *failure)
{
    int32_t type = get_int(source);

    if (type < VARIABLE_INT || type > VARIABLE_STRING)
        return failed(failure, "a variable has the unknown type %d", type);
    variable->type = (enum variable_type)type;
    if (!get_string(source, variable->name, failure))
        return false;
    if (type == VARIABLE_STRING)
        return get_string(source, variable->text, failure);
    variable->number = type == VARIABLE_INT ? (double)get_int(source) : (double)get_float(source);
    return true;
}

static bool get_chunk(struct source *source, struct chunk *chunk, int32_t *room,
                      struct failure *failure)
{
    chunk->scale = get_int(source);
    chunk->x = get_int(source);
    chunk->y = get_int(source);
    chunk->z = get_int(source);
    chunk->unpacked_size = get_int(source);
    chunk->packed_size = get_int(source);
    if (chunk->unpacked_size < 0 || chunk->packed_size < 0)
        return failed(failure, "a chunk has a negative size");
    if (chunk->unpacked_size > *room)
        return failed(failure, "its chunks unpack to more than %d MiB",
                      CONTAINER_MAX_UNPACKED >> 20);
    *room -= chunk->unpacked_size;

    size_t size = (size_t)chunk->packed_size;
    source->bad |= size > source->left;
    if (source->bad)
        return true;
    chunk->packed = malloc(size + 1);
    if (!chunk->packed)
        return failed(failure, "out of memory");
    for (size_t i = 0; i < size; i++)
        chunk->packed[i] = get_byte(source);
    return chunk_is_sound(chunk) ||
           failed(failure, "the chunk at %d %d %d is damaged", chunk->x, chunk->y, chunk->z);
}

static bool get_count(struct source *source, int32_t *count, int32_t most, const char *what,
                      struct failure *failure)
{
    *count = get_int(source);
    return (*count >= 0 && *count <= most) ||
           failed(failure, "it claims %d %s, and the limit is %d", *count, what, most);
}

static bool get_header(struct source *source, struct container *container, struct failure *failure)
{
    container->scale = get_int(source);
    if (!get_count(source, &container->entity_count, CONTAINER_MAX_ENTITIES, "entities", failure) ||
        !get_count(source, &container->variable_count, CONTAINER_MAX_VARIABLES, "variables",
                   failure) ||
        !get_count(source, &container->chunk_count, CONTAINER_MAX_CHUNKS, "chunks", failure))
        return false;
    container->entities = calloc((size_t)container->entity_count + 1, sizeof *container->entities);
    container->variables =
        calloc((size_t)container->variable_count + 1, sizeof *container->variables);
    container->chunks = calloc((size_t)container->chunk_count + 1, sizeof *container->chunks);
    return (container->entities && container->variables && container->chunks) ||
           failed(failure, "out of memory");
}

bool container_parse(struct container *container, const uint8_t *bytes, size_t size,
                     struct failure *failure)
{
    struct source source = {bytes, size, false};
    int32_t room = CONTAINER_MAX_UNPACKED;
    bool ok = get_header(&source, container, failure);

    for (int32_t i = 0; ok && !source.bad && i < container->entity_count; i++)
        get_entity(&source, &container->entities[i]);
    for (int32_t i = 0; ok && !source.bad && i < container->variable_count; i++)
        ok = get_variable(&source, &container->variables[i], failure);
    for (int32_t i = 0; ok && !source.bad && i < container->chunk_count; i++)
        ok = get_chunk(&source, &container->chunks[i], &room, failure);
    if (source.bad)
        return failed(failure, "it is cut short");
    return ok && (source.left == 0 || failed(failure, "%zu bytes follow its end", source.left));
}

uint8_t *read_whole(const char *path, size_t *size, struct failure *failure)
{
    FILE *file = fopen(path, "rb");
    uint8_t *bytes = file ? calloc(CONTAINER_MAX_SIZE + 1, 1) : NULL;

    *size = bytes ? fread(bytes, 1, CONTAINER_MAX_SIZE + 1, file) : 0;

    bool ok = ((bytes && !ferror(file)) || failed(failure, "%s", strerror(errno))) &&
              (*size <= CONTAINER_MAX_SIZE ||
               failed(failure, "it is larger than %d MiB", CONTAINER_MAX_SIZE >> 20));
    if (file)
        fclose(file);
    if (ok)
        return bytes;
    free(bytes);
    return NULL;
}

bool container_load(struct container *container, const char *path, struct failure *failure)
{
    size_t size;
    uint8_t *bytes = read_whole(path, &size, failure);
    bool ok = bytes && container_parse(container, bytes, size, failure);

    free(bytes);
    return ok;
}

/* Writing */

static void write_bits(FILE *file, uint32_t bits, unsigned count)
{
    for (unsigned shift = 0; shift < count; shift += 8)
        fputc((uint8_t)(bits >> shift), file);
}

static void write_ints(FILE *file, size_t count, const int32_t *numbers)
{
    for (const int32_t *number = numbers; number < numbers + count; number++) {
        unsigned bits = *number >= -126 && *number <= 127 ? 8
                        : *number == (int16_t)*number     ? 16
                                                          : 32;

        if (bits > 8)
            fputc(bits == 16 ? THEN_16_BITS : THEN_32_BITS, file);
        write_bits(file, (uint32_t)*number, bits);
    }
}

static void write_int(FILE *file, int32_t number)
{
    write_ints(file, 1, &number);
}

static void write_float(FILE *file, float number)
{
    uint32_t bits;

    memcpy(&bits, &number, sizeof bits);
    write_bits(file, bits, 32);
}

static void write_string(FILE *file, const char *text)
{
    do
        write_int(file, (uint8_t)*text);
    while (*text++);
}

static void write_variable(FILE *file, const struct variable *variable)
{
    write_int(file, (int32_t)variable->type);
    write_string(file, variable->name);
    if (variable->type == VARIABLE_INT)
        write_int(file, (int32_t)variable->number);
    else if (variable->type == VARIABLE_FLOAT)
        write_float(file, (float)variable->number);
    else
        write_string(file, variable->text);
}

void container_write(const struct container *container, FILE *file)
{
    write_ints(file, 4,
               (int32_t[]){container->scale, container->entity_count, container->variable_count,
                           container->chunk_count});
    for (int32_t i = 0; i < container->entity_count; i++) {
        const struct map_entity *entity = &container->entities[i];

        write_float(file, entity->x);
        write_float(file, entity->y);
        write_float(file, entity->z);
        write_int(file, entity->type);
        write_ints(file, ENTITY_ATTRIBUTES, entity->attributes);
    }
    for (int32_t i = 0; i < container->variable_count; i++)
        write_variable(file, &container->variables[i]);
    for (int32_t i = 0; i < container->chunk_count; i++) {
        const struct chunk *chunk = &container->chunks[i];

        write_ints(file, 6,
                   (int32_t[]){chunk->scale, chunk->x, chunk->y, chunk->z, chunk->unpacked_size,
                               chunk->packed_size});
        fwrite(chunk->packed, 1, (size_t)chunk->packed_size, file);
    }
}
