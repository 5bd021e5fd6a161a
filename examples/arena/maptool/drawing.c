#include "maptool/drawing.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/map.h"
#include "common/text.h"

enum {
    MAX_RULES = 16,
    MAX_CHUNKS = (MAX_MAP_CELLS / CHUNK_CELLS) * (MAX_MAP_CELLS / CHUNK_CELLS),
};

struct drawing {
    struct container *container;
    int32_t width, height;
    uint8_t cells[MAX_MAP_CELLS][MAX_MAP_CELLS];
};

static char *trim_end(char *text)
{
    for (size_t size = strlen(text); size > 0 && isspace((uint8_t)text[size - 1]);)
        text[--size] = '\0';
    return text;
}

static char *trim(char *text)
{
    return trim_end(text + strspn(text, " \t"));
}

static bool read_value(struct variable *variable, const char *value, struct failure *failure)
{
    const struct rule *rule = rule_named(variable->name);
    char *end;

    if (strcmp(variable->name, "title") == 0) {
        variable->type = VARIABLE_STRING;
        return snprintf(variable->text, sizeof variable->text, "%s", value) < TITLE_SIZE ||
               failed(failure, "a title has at most %d bytes", TITLE_SIZE - 1);
    }
    if (!rule)
        return failed(failure, "there is no rule \"%.50s\"", variable->name);
    variable->type = rule->type;
    variable->number = strtod(value, &end);
    return (end != value && !*end && variable->number >= rule->least &&
            variable->number <= rule->most &&
            (rule->type == VARIABLE_FLOAT || variable->number == floor(variable->number))) ||
           failed(failure, "%s must be a %snumber from %g to %g", rule->name,
                  rule->type == VARIABLE_INT ? "whole " : "", rule->least, rule->most);
}

static bool read_rule(struct container *container, char *line, struct failure *failure)
{
    struct variable *variable = &container->variables[container->variable_count];
    char *equals = strchr(line, '=');

    *equals = '\0';
    snprintf(variable->name, sizeof variable->name, "%s", trim(line));
    for (char *letter = variable->name; *letter; letter++)
        *letter = (char)tolower((uint8_t)*letter);
    for (const struct variable *earlier = container->variables; earlier < variable; earlier++)
        if (strcmp(earlier->name, variable->name) == 0)
            return failed(failure, "%s is set twice", variable->name);
    container->variable_count++;
    return read_value(variable, trim(equals + 1), failure);
}

static bool add_spawn(struct container *container, int32_t x, int32_t y, int32_t heading,
                      struct failure *failure)
{
    if (container->entity_count == MAX_SPAWNS)
        return failed(failure, "there are more than %d spawn points", MAX_SPAWNS);
    container->entities[container->entity_count++] =
        (struct map_entity){((float)x + 0.5F) * (1 << CELL_SCALE),
                            ((float)y + 0.5F) * (1 << CELL_SCALE),
                            0,
                            SPAWN_POINT,
                            {heading}};
    return true;
}

static bool read_row(struct drawing *drawing, const char *row, struct failure *failure)
{
    static const char arrows[] = ">v<^";
    int32_t y = drawing->height++;

    if (y == MAX_MAP_CELLS || strlen(row) > MAX_MAP_CELLS)
        return failed(failure, "a map has at most %d rows and columns", MAX_MAP_CELLS);
    for (int32_t x = 0; row[x]; x++) {
        const char *arrow = strchr(arrows, tolower((uint8_t)row[x]));

        if (arrow && !add_spawn(drawing->container, x, y, (int32_t)(arrow - arrows) * 90, failure))
            return false;
        if (arrow || row[x] == '.')
            drawing->cells[y][x] = FLOOR;
        else if (row[x] >= '1' && row[x] <= '6')
            drawing->cells[y][x] = (uint8_t)(row[x] - '0');
        else if (row[x] != '#' && row[x] != ' ')
            return failed(failure, "column %d is none of . # 1 to 6 > v < ^ and space", x + 1);
        if (x >= drawing->width)
            drawing->width = x + 1;
    }
    return true;
}

static bool read_lines(struct drawing *drawing, char *text, struct failure *failure)
{
    struct failure cause;

    for (uint32_t number = 1; text; number++) {
        char *line = text;

        text += strcspn(text, "\r\n");
        if (text[0] == '\r' && text[1] == '\n')
            *text++ = '\0';
        if (*text)
            *text++ = '\0';
        else
            text = NULL;
        line[strcspn(line, ";")] = '\0';
        if (*trim_end(line) && !(strchr(line, '=') ? read_rule(drawing->container, line, &cause)
                                                   : read_row(drawing, line, &cause)))
            return failed(failure, "line %u: %.400s", number, make_printable(cause.text));
    }
    return true;
}

static bool add_chunk(struct drawing *drawing, int32_t left, int32_t top)
{
    struct chunk *chunk = &drawing->container->chunks[drawing->container->chunk_count++];
    uint8_t cells[CHUNK_CELLS][CHUNK_CELLS];

    for (int32_t row = 0; row < CHUNK_CELLS; row++)
        memcpy(cells[row], &drawing->cells[top + row][left], CHUNK_CELLS);
    *chunk = (struct chunk){CHUNK_SCALE, left << CELL_SCALE, top << CELL_SCALE,
                            .unpacked_size = sizeof cells};
    return chunk_pack(chunk, &cells[0][0]);
}

static bool add_chunks(struct drawing *drawing, struct failure *failure)
{
    int32_t *scale = &drawing->container->scale;

    for (*scale = CHUNK_SCALE; 1 << (*scale - CELL_SCALE) < drawing->width ||
                               1 << (*scale - CELL_SCALE) < drawing->height;)
        ++*scale;
    for (int32_t top = 0; top < drawing->height; top += CHUNK_CELLS)
        for (int32_t left = 0; left < drawing->width; left += CHUNK_CELLS)
            if (!add_chunk(drawing, left, top))
                return failed(failure, "out of memory");
    return true;
}

bool drawing_pack(char *text, size_t size, struct container *container, struct failure *failure)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    static struct drawing drawing;

    if (strlen(text) != size)
        return failed(failure, "it is not plain text: save it as UTF-8");
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    *container = (struct container){.entities = calloc(MAX_SPAWNS, sizeof *container->entities),
                                    .variables = calloc(MAX_RULES, sizeof *container->variables),
                                    .chunks = calloc(MAX_CHUNKS, sizeof *container->chunks)};
    if (!container->entities || !container->variables || !container->chunks)
        return failed(failure, "out of memory");
    drawing.container = container;
    drawing.width = drawing.height = 0;
    memset(drawing.cells, STONE, sizeof drawing.cells);
    return read_lines(&drawing, text, failure) && add_chunks(&drawing, failure) &&
           (container->entity_count > 0 ||
            failed(failure, "it has no spawn point: draw one as > v < or ^"));
}
