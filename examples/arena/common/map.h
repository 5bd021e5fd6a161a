/*
 * An arena: a grid of cells, spawn points and rules, as read from a container.
 *
 * A cell is 16 of the container's units wide. A chunk has scale 9 and z 0, and holds 32 rows of 32
 * cells, a byte each: 0 for floor, or a wall's material. Where there is no chunk, there is wall. A
 * spawn point is an entity of type 3, whose first attribute is its heading.
 */
#pragma once

#include "common/container.h"

enum {
    CELL_SCALE = 4,
    CHUNK_SCALE = 9,
    MAX_MAP_SCALE = 14,
    CHUNK_CELLS = 1 << (CHUNK_SCALE - CELL_SCALE),
    MAX_MAP_CELLS = 1 << (MAX_MAP_SCALE - CELL_SCALE),
    SPAWN_POINT = 3,
    MAX_SPAWNS = 256,
    FLOOR = 0,
    STONE = 7, /* the plain material; 1 to 6 are coloured */
    TITLE_SIZE = 64,
};

/* Positions are in 256ths of a cell, and y points down. Headings are degrees clockwise from x. */
enum {
    CELL = 256,
    PLAYER_RADIUS = 72
};

struct point {
    int32_t x, y;
};

struct spawn {
    struct point at;
    int32_t heading;
};

/* In cells and seconds. */
struct rules {
    double health;
    double damage;
    double speed;
    double shot_speed;
    double shot_life;
    double reload;
};

struct rule {
    const char *name;
    enum variable_type type;
    size_t offset;
    double initial, least, most;
};

/* NULL if no rule has that name. The string "title" is not among them. */
const struct rule *rule_named(const char *name);

/* Starts zeroed. Clear it after a failure too. */
struct map {
    char title[TITLE_SIZE];
    struct rules rules;
    int32_t size;        /* cells along each side */
    struct point extent; /* the columns and rows that hold all floor, and the walls around it */
    uint8_t *cells;
    uint32_t spawn_count;
    struct spawn spawns[MAX_SPAWNS];
};

bool map_read(struct map *map, const struct container *container, struct failure *failure);
bool map_load(struct map *map, const char *path, struct failure *failure);
void map_clear(struct map *map);

/* Anything outside the map is STONE. */
uint8_t map_cell(const struct map *map, int32_t column, int32_t row);
uint8_t map_at(const struct map *map, struct point point);

/* Where a player ends up after a step of less than a cell, sliding along any wall. */
struct point map_walk(const struct map *map, struct point from, struct point step);

/* Rounded towards zero, so it is never longer than `length`. */
struct point point_towards(int32_t heading, double length);
double point_distance(struct point a, struct point b);
