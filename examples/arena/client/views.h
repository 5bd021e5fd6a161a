/* The two pictures of the world, drawn in characters. They know nothing of the terminal. */
#pragma once

#include <wchar.h>

#include "client/player.h"

enum {
    CANVAS_MAX_WIDTH = 256,
    CANVAS_MAX_HEIGHT = 96
};

/* The terminal's eight, which are also the walls' materials. */
enum colour {
    BLACK,
    RED,
    GREEN,
    YELLOW,
    BLUE,
    MAGENTA,
    CYAN,
    WHITE,
    COLOURS
};

enum glyph {
    GLYPH_NOTHING,
    GLYPH_FLOOR,
    GLYPH_FAINT,
    GLYPH_DIM,
    GLYPH_BRIGHT,
    GLYPH_SOLID,
    GLYPH_BODY,
    GLYPH_SHOT,
    GLYPH_SIGHT,
    GLYPH_EAST, /* and the seven headings after it */
    GLYPHS = GLYPH_EAST + 8
};

struct mark {
    uint8_t glyph;
    uint8_t colour;
};

/* A character is about twice as tall as it is wide. */
struct canvas {
    int32_t width;
    int32_t height;
    struct mark marks[CANVAS_MAX_HEIGHT][CANVAS_MAX_WIDTH];
};

void view_from_above(struct canvas *canvas, const struct player *player);
void view_from_within(struct canvas *canvas, const struct player *player);
