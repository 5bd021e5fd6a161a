/*
 * The export container of Cube 2: Sauerbraten maps.
 *
 *     MAPSCALE NUMENTS NUMVARS NUMCHUNKS
 *     X Y Z TYPE ATTR1 .. ATTR5                     each entity; X, Y and Z are floats
 *     TYPE NAME VALUE                               each variable
 *     GRIDSCALE X Y Z UNPACKEDLEN PACKEDLEN BYTES   each chunk of geometry, in zlib
 *
 * An int from -126 to 127 is one signed byte; any other is 0x80 and 16 bits, or 0x81 and 32. Floats
 * have 4 bytes. All are little-endian. A string is its characters as ints, then 0.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "common/failure.h"

enum {
    CONTAINER_MAX_SIZE = 16 << 20,
    CONTAINER_MAX_UNPACKED = 256 << 20, /* all chunks together */
    CONTAINER_MAX_ENTITIES = 65536,
    CONTAINER_MAX_VARIABLES = 4096,
    CONTAINER_MAX_CHUNKS = 65536,
    CONTAINER_TEXT_SIZE = 513,
    ENTITY_ATTRIBUTES = 5,
};

struct map_entity {
    float x, y, z;
    int32_t type;
    int32_t attributes[ENTITY_ATTRIBUTES];
};

enum variable_type {
    VARIABLE_INT,
    VARIABLE_FLOAT,
    VARIABLE_STRING
};

struct variable {
    enum variable_type type;
    char name[CONTAINER_TEXT_SIZE];
    double number; /* which holds either kind exactly */
    char text[CONTAINER_TEXT_SIZE];
};

struct chunk {
    int32_t scale;
    int32_t x, y, z;
    int32_t unpacked_size;
    int32_t packed_size;
    uint8_t *packed;
};

/* Starts zeroed, and owns its arrays. Clear it after a failure too. */
struct container {
    int32_t scale;
    int32_t entity_count;
    int32_t variable_count;
    int32_t chunk_count;
    struct map_entity *entities;
    struct variable *variables;
    struct chunk *chunks;
};

void container_clear(struct container *container);

/* Both check everything, the chunks' content included. */
bool container_parse(struct container *container, const uint8_t *bytes, size_t size,
                     struct failure *failure);
bool container_load(struct container *container, const char *path, struct failure *failure);

/* The caller checks the file for errors. */
void container_write(const struct container *container, FILE *file);

/* Both return false for lack of memory. `content` has the chunk's unpacked size. */
bool chunk_pack(struct chunk *chunk, const uint8_t *content);
bool chunk_unpack(const struct chunk *chunk, uint8_t *content);

/* Reads a whole file of up to CONTAINER_MAX_SIZE bytes, and adds a zero. The caller frees it. */
uint8_t *read_whole(const char *path, size_t *size, struct failure *failure);
