#include "client/bot.h"

#include <math.h>
#include <stdlib.h>

enum {
    TURN_PER_TICK = 9, /* slow enough that a person has a chance */
    AIM_DEGREES = 5,
    SIGHT = 6 * CELL,
    REACH = 48, /* the search for a way covers this many cells in each direction */
    SPAN = 2 * REACH + 1,
};

static int32_t turn_towards(const struct spawn *pose, struct point to)
{
    double degrees = atan2((double)to.y - pose->at.y, (double)to.x - pose->at.x) * 180 / M_PI;

    return (int32_t)lround(remainder(degrees - pose->heading, 360));
}

static bool can_hit(const struct map *map, struct point from, struct point to)
{
    double distance = point_distance(from, to);
    int32_t strides = (int32_t)fmin(distance, SIGHT) / (CELL / 16) + 1;

    if (distance > fmin(SIGHT, map->rules.shot_speed * map->rules.shot_life * CELL))
        return false;
    for (int32_t i = 0; i < strides; i++)
        if (map_at(map, (struct point){from.x + (to.x - from.x) * i / strides,
                                       from.y + (to.y - from.y) * i / strides}) != FLOOR)
            return false;
    return true;
}

/* Breadth first, over the cells in reach: the first stop on the way to the one nearest the prey. */
static struct point next_stop(const struct map *map, struct point from, struct point prey)
{
    static const struct point sides[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    static struct visit {
        struct point offset; /* in cells */
        struct point first;
    } queue[SPAN * SPAN];
    bool seen[SPAN][SPAN] = {[REACH][REACH] = true};
    struct point home = {from.x / CELL, from.y / CELL};
    struct point best = {0, 0};
    double nearest = INFINITY;

    queue[0] = (struct visit){0};
    for (size_t head = 0, tail = 1; head < tail && nearest > CELL * M_SQRT1_2; head++) {
        struct visit visit = queue[head];
        double distance =
            point_distance(prey, (struct point){(home.x + visit.offset.x) * CELL + CELL / 2,
                                                (home.y + visit.offset.y) * CELL + CELL / 2});

        if (distance < nearest) {
            nearest = distance;
            best = visit.first;
        }
        for (const struct point *side = sides; side < sides + COUNT_OF(sides); side++) {
            struct point next = {visit.offset.x + side->x, visit.offset.y + side->y};

            if (abs(next.x) > REACH || abs(next.y) > REACH ||
                seen[next.y + REACH][next.x + REACH] ||
                map_cell(map, home.x + next.x, home.y + next.y) != FLOOR)
                continue;
            seen[next.y + REACH][next.x + REACH] = true;
            queue[tail++] = (struct visit){next, head == 0 ? next : visit.first};
        }
    }
    return (struct point){(home.x + best.x) * CELL + CELL / 2, (home.y + best.y) * CELL + CELL / 2};
}

/* NULL if there is nobody, or there has been enough killing. */
static const struct object *find_prey(const struct player *player)
{
    const struct object *prey = NULL;
    const struct object *other;
    int64_t kills = 0;

    for (struct replica_ref ref = {0}; (other = replica_next(player->world, &ref));) {
        kills += other->kills;
        if (other->kind == OBJECT_PLAYER && ref.id != player->self.id &&
            (!prey || point_distance(player->pose.at, other->at) <
                          point_distance(player->pose.at, prey->at)))
            prey = other;
    }
    return player->options.kills > 0 && kills >= player->options.kills ? NULL : prey;
}

struct intent bot_think(const struct player *player)
{
    const struct map *map = &player->map;
    const struct object *prey = player->state == PLAYING ? find_prey(player) : NULL;

    if (!prey || map_at(map, player->pose.at) != FLOOR)
        return (struct intent){0};

    bool in_sight = can_hit(map, player->pose.at, prey->at);
    int32_t wanted = turn_towards(&player->pose,
                                  in_sight ? prey->at : next_stop(map, player->pose.at, prey->at));
    int32_t turn = (int32_t)fmax(-TURN_PER_TICK, fmin(TURN_PER_TICK, wanted));

    return (struct intent){.turn = turn,
                           .walks =
                               !in_sight || point_distance(player->pose.at, prey->at) > SIGHT / 2.0,
                           .bearing = wanted - turn,
                           .fires = in_sight && abs(wanted - turn) <= AIM_DEGREES};
}
