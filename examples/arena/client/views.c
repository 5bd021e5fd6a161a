#include "client/views.h"

#include <math.h>

enum {
    FARTHEST = 40 /* cells */
};

static void put_mark(struct canvas *canvas, double x, double y, struct mark mark)
{
    if (x >= 0 && x < canvas->width && y >= 0 && y < canvas->height)
        canvas->marks[(int32_t)y][(int32_t)x] = mark;
}

static uint8_t colour_of(uint8_t material)
{
    return material < COLOURS ? material : WHITE;
}

/* From above: a cell is two characters. The view follows the player, a cell at a time. */

static struct mark arrow(int32_t heading, enum colour colour)
{
    return (struct mark){(uint8_t)(GLYPH_EAST + ((uint32_t)heading + 22) / 45 % 8),
                         (uint8_t)colour};
}

static void plot(struct canvas *canvas, struct point corner, struct point at, struct mark mark)
{
    put_mark(canvas, 2 * ((double)at.x / CELL - corner.x), (double)at.y / CELL - corner.y, mark);
}

/* Only walls that can be seen from the floor are drawn. */
static struct mark mark_for(const struct map *map, int32_t column, int32_t row)
{
    uint8_t material = map_cell(map, column, row);
    bool seen = false;

    for (int32_t i = 0; i < 9; i++)
        seen |= map_cell(map, column + i % 3 - 1, row + i / 3 - 1) == FLOOR;
    return (struct mark){seen && material != FLOOR ? GLYPH_DIM : GLYPH_NOTHING,
                         colour_of(material)};
}

/* The first of `shown` cells around a position, without going past the map's ends. */
static int32_t first_shown(int32_t position, int32_t shown, int32_t extent)
{
    int32_t centred = position / CELL - shown / 2;

    return (int32_t)fmax(0, fmin(centred, extent - shown));
}

void view_from_above(struct canvas *canvas, const struct player *player)
{
    struct point corner = {first_shown(player->pose.at.x, canvas->width / 2, player->map.extent.x),
                           first_shown(player->pose.at.y, canvas->height, player->map.extent.y)};
    const struct object *object;

    for (int32_t y = 0; y < canvas->height; y++)
        for (int32_t x = 0; x < canvas->width; x++)
            canvas->marks[y][x] = mark_for(&player->map, corner.x + x / 2, corner.y + y);
    for (struct replica_ref ref = {0}; (object = replica_next(player->world, &ref));)
        if (object->kind == OBJECT_SHOT)
            plot(canvas, corner, object->at, (struct mark){GLYPH_SHOT, YELLOW});
        else if (ref.id != player->self.id)
            plot(canvas, corner, object->at, arrow(object->heading, RED));
    plot(canvas, corner, player->pose.at, arrow(player->pose.heading, GREEN));
}

/* From within: one ray for each column. Lengths are in cells, and the view is 90 degrees wide. */

struct camera {
    double x, y;
    double ahead_x, ahead_y; /* a unit vector; to the right is (-ahead_y, ahead_x) */
    double focus;            /* columns that a length of 1 covers at a depth of 1 */
    double depths[CANVAS_MAX_HEIGHT][CANVAS_MAX_WIDTH];
};

/* A ray's progress along one axis. */
struct axis {
    int32_t cell;
    int32_t step;
    double stride; /* the depth from one grid line to the next */
    double next;   /* the depth of the next */
};

static struct axis axis_from(double position, double direction)
{
    double cell = floor(position);
    double stride = 1 / fmax(fabs(direction), 1e-9);

    return (struct axis){(int32_t)cell, direction < 0 ? -1 : 1, stride,
                         (direction < 0 ? position - cell : cell + 1 - position) * stride};
}

/* Returns the depth of the first wall. Those that face north or south are drawn darker. */
static double cast(const struct camera *camera, const struct map *map, double right,
                   struct mark *mark)
{
    struct axis x = axis_from(camera->x, camera->ahead_x - camera->ahead_y * right);
    struct axis y = axis_from(camera->y, camera->ahead_y + camera->ahead_x * right);

    for (;;) {
        struct axis *crossed = x.next < y.next ? &x : &y;
        double depth = crossed->next;

        crossed->cell += crossed->step;
        crossed->next += crossed->stride;

        uint8_t material = map_cell(map, x.cell, y.cell);
        if (material != FLOOR || depth > FARTHEST) {
            int32_t glyph = GLYPH_SOLID - (crossed == &y) - (depth > 4) - (depth > 9);

            *mark = (struct mark){(uint8_t)(material == FLOOR ? GLYPH_NOTHING : glyph),
                                  colour_of(material)};
            return fmax(depth, 0.01);
        }
    }
}

static void draw_column(struct canvas *canvas, struct camera *camera, const struct map *map,
                        int32_t x)
{
    struct mark wall;
    double depth = cast(camera, map, (x + 0.5 - canvas->width / 2.0) / camera->focus, &wall);

    for (int32_t y = 0; y < canvas->height; y++) {
        double down = 2 * (y + 0.5 - canvas->height / 2.0) / camera->focus * depth;

        camera->depths[y][x] = depth;
        canvas->marks[y][x] =
            fabs(down) <= 0.6 ? wall : (struct mark){down > 0 ? GLYPH_FLOOR : GLYPH_NOTHING, BLUE};
    }
}

/* A ball whose middle lies `drop` below the eye. However far it is, it covers a character. */
static void draw_ball(struct canvas *canvas, struct camera *camera, struct point at, double drop,
                      double radius, struct mark mark)
{
    double dx = (double)at.x / CELL - camera->x;
    double dy = (double)at.y / CELL - camera->y;
    double depth = dx * camera->ahead_x + dy * camera->ahead_y;

    if (depth < 0.4)
        return;

    double scale = camera->focus / depth;
    double middle_x = canvas->width / 2.0 + (dy * camera->ahead_x - dx * camera->ahead_y) * scale;
    double middle_y = canvas->height / 2.0 + drop * scale / 2;
    for (int32_t y = 0; y < canvas->height; y++)
        for (int32_t x = 0; x < canvas->width; x++)
            if (depth < camera->depths[y][x] &&
                hypot(x + 0.5 - middle_x, 2 * (y + 0.5 - middle_y)) <= fmax(radius * scale, 1.2)) {
                camera->depths[y][x] = depth;
                canvas->marks[y][x] = mark;
            }
}

void view_from_within(struct canvas *canvas, const struct player *player)
{
    static struct camera camera;
    const struct object *object;

    camera.x = (double)player->pose.at.x / CELL;
    camera.y = (double)player->pose.at.y / CELL;
    camera.ahead_x = cos(player->pose.heading * M_PI / 180);
    camera.ahead_y = sin(player->pose.heading * M_PI / 180);
    camera.focus = canvas->width / 2.0;
    for (int32_t x = 0; x < canvas->width; x++)
        draw_column(canvas, &camera, &player->map, x);
    for (struct replica_ref ref = {0}; (object = replica_next(player->world, &ref));)
        if (object->kind == OBJECT_SHOT) {
            draw_ball(canvas, &camera, object->at, 0.1, 0.06, (struct mark){GLYPH_SHOT, YELLOW});
        } else if (ref.id != player->self.id) {
            draw_ball(canvas, &camera, object->at, -0.12, 0.16, (struct mark){GLYPH_BODY, YELLOW});
            draw_ball(canvas, &camera, object->at, 0.3, 0.3, (struct mark){GLYPH_BODY, RED});
        }
    put_mark(canvas, canvas->width / 2.0, canvas->height / 2.0, (struct mark){GLYPH_SIGHT, WHITE});
}
