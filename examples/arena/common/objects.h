/* The objects of the world, as the referee has them and players see them. */
#pragma once

#include "common/map.h"
#include "replica/replica.h"

enum {
    TICKS_PER_SECOND = 20,
    TICK_MS = 1000 / TICKS_PER_SECOND,
    MAX_PLAYERS = 32,
    MAX_OBJECTS = 1024, /* more than they can have in the air under any rules */
    NAME_SIZE = 201,    /* the server's 50 characters */
};

enum {
    OBJECT_PLAYER,
    OBJECT_SHOT
};

struct object {
    struct point at;
    int32_t heading;
    int32_t steps; /* how many of a player's the referee has dealt with */
    int32_t kind;
    struct point velocity; /* a shot's, for each tick */
    int32_t health;
    char name[NAME_SIZE];
    int32_t kills;
    int32_t deaths;

    /* Not in the table, so only the referee knows them */
    struct replica_ref shooter;
    int32_t ticks_left;
};

extern const struct replica_schema object_schema;

/* One line for each object, with every field in the table, and then an empty one. */
void objects_print(const struct replica_world *world, FILE *file);

static inline double per_tick(double cells_per_second)
{
    return cells_per_second * CELL / TICKS_PER_SECOND;
}

static inline int32_t ticks_in(double seconds)
{
    return (int32_t)(seconds * TICKS_PER_SECOND + 0.5);
}
