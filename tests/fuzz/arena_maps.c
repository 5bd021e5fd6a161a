/* The arena's maps. After an even byte the input is a container, and after an odd one a drawing. */
#include <stdlib.h>

#include "common/objects.h"
#include "fuzz.h"
#include "maptool/drawing.h"

static void require_explained(const struct failure *failure)
{
    REQUIRE(failure->text[0] && is_plain(bytes_of(failure->text)));
}

/* The caller frees the data. */
static struct bytes written(const struct container *container)
{
    char *bytes;
    size_t size;
    FILE *file = open_memstream(&bytes, &size);

    REQUIRE(file);
    container_write(container, file);
    REQUIRE(fclose(file) == 0);
    return (struct bytes){(const uint8_t *)bytes, size};
}

static void check_writing(const struct container *container)
{
    struct container again = {0};
    struct failure failure;
    struct bytes first = written(container);

    REQUIRE(container_parse(&again, first.data, first.size, &failure));

    struct bytes second = written(&again);
    REQUIRE(bytes_equal(first, second));
    container_clear(&again);
    free((void *)first.data);
    free((void *)second.data);
}

/* Nobody starts in a wall, or can walk into one. */
static void check_spawn(const struct map *map, const struct spawn *spawn)
{
    struct point step = point_towards(spawn->heading + 45, CELL - 1);
    struct point at = spawn->at;

    REQUIRE(spawn->heading >= 0 && spawn->heading < 360);
    for (int steps = 0; steps < 4; steps++, at = map_walk(map, at, step))
        REQUIRE(map_at(map, at) == FLOOR);
}

static bool check_map(const struct container *container)
{
    struct map map = {0};
    struct failure failure = {0};
    bool ok = map_read(&map, container, &failure);

    if (ok) {
        REQUIRE(is_plain(bytes_of(map.title)) && map.size <= MAX_MAP_CELLS);
        REQUIRE(map.spawn_count >= 1 && map.spawn_count <= MAX_SPAWNS);
        REQUIRE(map.rules.health >= 1 && per_tick(map.rules.speed) < CELL);
        for (uint32_t i = 0; i < map.spawn_count; i++)
            check_spawn(&map, &map.spawns[i]);
    } else {
        require_explained(&failure);
    }
    map_clear(&map);
    check_writing(container);
    return ok;
}

void fuzz_arena_maps(struct reader *input)
{
    bool is_drawing = take_choice(input, 2);
    struct bytes content = input->rest;
    struct container container = {0};
    struct failure failure = {0};
    char *text = malloc(content.size + 1);

    REQUIRE(text && bytes_to_string(content, text, content.size + 1));
    if (is_drawing ? drawing_pack(text, content.size, &container, &failure)
                   : container_parse(&container, content.data, content.size, &failure))
        REQUIRE(check_map(&container) || !is_drawing);
    else
        require_explained(&failure);
    container_clear(&container);
    free(text);
}
