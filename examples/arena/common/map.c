#include "common/map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define RULE(name, type) #name, type, offsetof(struct rules, name)

/* clang-format off */
static const struct rule rules[] = {
    /*                                initial least  most */
    {RULE(health,     VARIABLE_INT),   100,   1,     10000},
    {RULE(damage,     VARIABLE_INT),   25,    1,     10000},
    {RULE(speed,      VARIABLE_FLOAT), 4,     0.5,   10},
    {RULE(shot_speed, VARIABLE_FLOAT), 12,    1,     50},
    {RULE(shot_life,  VARIABLE_FLOAT), 1.5,   0.125, 5},
    {RULE(reload,     VARIABLE_FLOAT), 0.5,   0.25,  10},
};
/* clang-format on */

const struct rule *rule_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (strcmp(rules[i].name, name) == 0)
            return &rules[i];
    return NULL;
}

static void set_rule(struct map *map, const struct rule *rule, double value)
{
    memcpy((char *)&map->rules + rule->offset, &value, sizeof value);
}

/* Variables and entities that mean nothing here are for other programs. */
static bool read_variable(struct map *map, const struct variable *variable, struct failure *failure)
{
    const struct rule *rule = rule_named(variable->name);

    if (strcmp(variable->name, "title") == 0)
        snprintf(map->title, sizeof map->title, "%.*s", TITLE_SIZE - 1, variable->text);
    if (!rule)
        return true;
    if (!(variable->number >= rule->least && variable->number <= rule->most))
        return failed(failure, "%s must be from %g to %g", rule->name, rule->least, rule->most);
    set_rule(map, rule, variable->number);
    return true;
}

static bool read_chunk(struct map *map, const struct chunk *chunk, struct failure *failure)
{
    uint8_t cells[CHUNK_CELLS][CHUNK_CELLS];
    int32_t extent = map->size << CELL_SCALE;

    if (chunk->scale != CHUNK_SCALE || chunk->unpacked_size != sizeof cells || chunk->z != 0 ||
        chunk->x < 0 || chunk->x >= extent || chunk->y < 0 || chunk->y >= extent ||
        (chunk->x | chunk->y) % (1 << CHUNK_SCALE) != 0)
        return failed(failure, "the chunk at %d %d %d is not an arena's", chunk->x, chunk->y,
                      chunk->z);
    if (!chunk_unpack(chunk, &cells[0][0]))
        return failed(failure, "out of memory");
    for (int32_t row = 0; row < CHUNK_CELLS; row++)
        memcpy(&map->cells[((chunk->y >> CELL_SCALE) + row) * map->size + (chunk->x >> CELL_SCALE)],
               cells[row], CHUNK_CELLS);
    return true;
}

/* A player starts in the middle of the entity's cell. */
static bool read_entity(struct map *map, const struct map_entity *entity, struct failure *failure)
{
    float extent = (float)(map->size << CELL_SCALE);

    if (entity->type != SPAWN_POINT)
        return true;
    if (map->spawn_count == MAX_SPAWNS)
        return failed(failure, "it has more than %d spawn points", MAX_SPAWNS);
    if (!(entity->x >= 0 && entity->x < extent && entity->y >= 0 && entity->y < extent))
        return failed(failure, "a spawn point lies outside the map");

    struct spawn spawn = {{((int32_t)entity->x >> CELL_SCALE) * CELL + CELL / 2,
                           ((int32_t)entity->y >> CELL_SCALE) * CELL + CELL / 2},
                          (entity->attributes[0] % 360 + 360) % 360};
    map->spawns[map->spawn_count++] = spawn;
    return map_at(map, spawn.at) == FLOOR || failed(failure, "a spawn point lies in a wall");
}

static void measure_extent(struct map *map)
{
    for (int32_t row = 0; row < map->size; row++)
        for (int32_t column = 0; column < map->size; column++)
            if (map_cell(map, column, row) == FLOOR)
                map->extent = (struct point){(int32_t)fmax(map->extent.x, column + 2), row + 2};
}

bool map_read(struct map *map, const struct container *container, struct failure *failure)
{
    bool ok = true;

    if (container->scale < CHUNK_SCALE || container->scale > MAX_MAP_SCALE)
        return failed(failure, "its scale is %d, and an arena's is from %d to %d", container->scale,
                      CHUNK_SCALE, MAX_MAP_SCALE);
    *map = (struct map){.title = "Arena", .size = 1 << (container->scale - CELL_SCALE)};

    size_t area = (size_t)map->size * (size_t)map->size;
    map->cells = malloc(area);
    if (!map->cells)
        return failed(failure, "out of memory");
    memset(map->cells, STONE, area);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        set_rule(map, &rules[i], rules[i].initial);
    for (int32_t i = 0; ok && i < container->variable_count; i++)
        ok = read_variable(map, &container->variables[i], failure);
    for (int32_t i = 0; ok && i < container->chunk_count; i++)
        ok = read_chunk(map, &container->chunks[i], failure);
    for (int32_t i = 0; ok && i < container->entity_count; i++)
        ok = read_entity(map, &container->entities[i], failure);
    make_printable(map->title);
    measure_extent(map);
    return ok && (map->spawn_count > 0 || failed(failure, "it has no spawn point"));
}

bool map_load(struct map *map, const char *path, struct failure *failure)
{
    struct container container = {0};
    bool ok = container_load(&container, path, failure) && map_read(map, &container, failure);

    container_clear(&container);
    return ok;
}

void map_clear(struct map *map)
{
    free(map->cells);
    *map = (struct map){0};
}

/* Geometry */

uint8_t map_cell(const struct map *map, int32_t column, int32_t row)
{
    bool inside = column >= 0 && column < map->size && row >= 0 && row < map->size;

    return inside ? map->cells[row * map->size + column] : STONE;
}

uint8_t map_at(const struct map *map, struct point point)
{
    return point.x < 0 || point.y < 0 ? STONE : map_cell(map, point.x / CELL, point.y / CELL);
}

/* To walls, a player is a square. */
static bool has_room(const struct map *map, int32_t x, int32_t y)
{
    for (int32_t dy = -PLAYER_RADIUS; dy <= PLAYER_RADIUS; dy += 2 * PLAYER_RADIUS)
        for (int32_t dx = -PLAYER_RADIUS; dx <= PLAYER_RADIUS; dx += 2 * PLAYER_RADIUS)
            if (map_at(map, (struct point){x + dx, y + dy}) != FLOOR)
                return false;
    return true;
}

struct point map_walk(const struct map *map, struct point from, struct point step)
{
    if (map_at(map, from) != FLOOR)
        return from;
    if (has_room(map, from.x + step.x, from.y))
        from.x += step.x;
    if (has_room(map, from.x, from.y + step.y))
        from.y += step.y;
    return from;
}

struct point point_towards(int32_t heading, double length)
{
    double angle = heading * M_PI / 180;

    return (struct point){(int32_t)(length * cos(angle)), (int32_t)(length * sin(angle))};
}

double point_distance(struct point a, struct point b)
{
    return hypot((double)a.x - b.x, (double)a.y - b.y);
}
