/* The rules of the fight. They know nothing of the network or the clock. */
#pragma once

#include "common/messages.h"

struct game {
    struct map map;
    struct replica_world *world;
    int64_t tick;

    /* `killer` is NULL if that player has left. */
    void (*on_kill)(void *context, const char *killer, const char *victim);
    void *context;
};

/* What only the referee knows of a player. */
struct fighter {
    struct replica_ref body;
    uint32_t last_move;
    int64_t walked_until; /* the tick that the steps so far have used up */
    int64_t loaded_at;
    uint32_t refused_steps;
    uint32_t refused_shots;
};

/* NULL if the world is full. */
const struct object *game_enter(struct game *game, struct fighter *fighter, const char *name);
void game_leave(struct game *game, struct fighter *fighter);

void game_move(struct game *game, struct fighter *fighter, const struct move *move);
void game_shoot(struct game *game, struct fighter *fighter, int32_t heading);

/* Moves the shots, and commits the world. */
void game_tick(struct game *game);
