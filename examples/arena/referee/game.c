#include "referee/game.h"

#include <math.h>

enum {
    CATCH_UP_TICKS = TICKS_PER_SECOND / 2, /* steps that may come at once after a delay */
    SHOT_STRIDE = CELL / 8,                /* a shot is checked at least this often on its way */
    HIT_RADIUS = PLAYER_RADIUS + SHOT_STRIDE,
};

static double distance_to_others(const struct game *game, const struct object *self,
                                 struct point at)
{
    const struct object *other;
    double nearest = INFINITY;

    for (struct replica_ref ref = {0}; (other = replica_next(game->world, &ref));)
        if (other != self && other->kind == OBJECT_PLAYER)
            nearest = fmin(nearest, point_distance(at, other->at));
    return nearest;
}

/* As far from everybody else as can be. */
static void respawn(const struct game *game, struct object *player)
{
    const struct spawn *best = game->map.spawns;

    for (const struct spawn *spawn = best; spawn < game->map.spawns + game->map.spawn_count;
         spawn++)
        if (distance_to_others(game, player, spawn->at) >
            distance_to_others(game, player, best->at))
            best = spawn;
    player->at = best->at;
    player->heading = best->heading;
    player->health = (int32_t)game->map.rules.health;
}

const struct object *game_enter(struct game *game, struct fighter *fighter, const char *name)
{
    *fighter = (struct fighter){.walked_until = game->tick};

    struct object *player = replica_create(game->world, &fighter->body);
    if (!player)
        return NULL;
    player->kind = OBJECT_PLAYER;
    snprintf(player->name, sizeof player->name, "%s", name);
    respawn(game, player);
    return player;
}

void game_leave(struct game *game, struct fighter *fighter)
{
    replica_remove(game->world, fighter->body);
    fighter->body = (struct replica_ref){0};
}

/* A step takes a tick, so a player who sends more only waits: the next move has them again. */
void game_move(struct game *game, struct fighter *fighter, const struct move *move)
{
    struct object *player = replica_find(game->world, fighter->body);

    if (move->sequence <= fighter->last_move)
        return;
    fighter->last_move = move->sequence;
    player->heading = move->heading;
    if (fighter->walked_until < game->tick - CATCH_UP_TICKS)
        fighter->walked_until = game->tick - CATCH_UP_TICKS;
    for (uint32_t i = (uint32_t)player->steps - move->steps_before;
         i < move->count && fighter->walked_until <= game->tick; i++) {
        if (point_distance(move->steps[i], (struct point){0}) <= per_tick(game->map.rules.speed))
            player->at = map_walk(&game->map, player->at, move->steps[i]);
        else
            fighter->refused_steps++;
        player->steps = (int32_t)((uint32_t)player->steps + 1);
        fighter->walked_until++;
    }
}

/* Jitter may bring a shot a little early. The next must then wait that much longer. */
void game_shoot(struct game *game, struct fighter *fighter, int32_t heading)
{
    const struct rules *rules = &game->map.rules;
    const struct object *player = replica_find(game->world, fighter->body);
    struct replica_ref ref;

    if (game->tick < fighter->loaded_at - ticks_in(rules->reload) / 2) {
        fighter->refused_shots++;
        return;
    }
    if (fighter->loaded_at < game->tick)
        fighter->loaded_at = game->tick;
    fighter->loaded_at += ticks_in(rules->reload);

    struct object *shot = replica_create(game->world, &ref);
    if (shot)
        *shot = (struct object){.kind = OBJECT_SHOT,
                                .at = player->at,
                                .heading = heading,
                                .velocity = point_towards(heading, per_tick(rules->shot_speed)),
                                .shooter = fighter->body,
                                .ticks_left = ticks_in(rules->shot_life)};
}

static void hurt(struct game *game, struct object *victim, struct object *shooter)
{
    victim->health -= (int32_t)game->map.rules.damage;
    if (victim->health > 0)
        return;
    victim->deaths++;
    if (shooter)
        shooter->kills++;
    respawn(game, victim);
    game->on_kill(game->context, shooter ? shooter->name : NULL, victim->name);
}

/* The shooter may have left since. */
static bool hits_player(struct game *game, const struct object *shot)
{
    struct object *shooter = replica_find(game->world, shot->shooter);
    struct object *other;

    for (struct replica_ref ref = {0}; (other = replica_next(game->world, &ref));)
        if (other->kind == OBJECT_PLAYER && other != shooter &&
            point_distance(shot->at, other->at) <= HIT_RADIUS) {
            hurt(game, other, shooter);
            return true;
        }
    return false;
}

/* False once it is spent. */
static bool fly(struct game *game, struct object *shot)
{
    struct point from = shot->at;
    int32_t strides = (int32_t)point_distance(shot->velocity, (struct point){0}) / SHOT_STRIDE + 1;

    for (int32_t i = 1; i <= strides; i++) {
        shot->at = (struct point){from.x + shot->velocity.x * i / strides,
                                  from.y + shot->velocity.y * i / strides};
        if (map_at(&game->map, shot->at) != FLOOR || hits_player(game, shot))
            return false;
    }
    return --shot->ticks_left > 0;
}

void game_tick(struct game *game)
{
    struct object *object;

    game->tick++;
    for (struct replica_ref ref = {0}; (object = replica_next(game->world, &ref));)
        if (object->kind == OBJECT_SHOT && !fly(game, object))
            replica_remove(game->world, ref);
    replica_commit(game->world);
}
