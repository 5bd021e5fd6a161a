#include "tools/ctl/layout.h"

#include "tools/ctl/cell.h"

enum {
    GAP = 2
};

static void pad(FILE *out, size_t used, size_t width)
{
    fprintf(out, "%*s", (int)(width - used + GAP), "");
}

static bool is_table(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_object(json_array_get(value, i)))
            return false;
    return json_array_size(value) > 0;
}

static bool is_section(const json_t *value)
{
    return json_object_size(value) > 0 || is_table(value);
}

/* Every key of any row, in order of appearance, with the width of its column. */
static json_t *measure_columns(json_t *rows)
{
    json_t *columns = json_object();
    const char *key;
    json_t *value;

    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_foreach (json_array_get(rows, i), key, value) {
            json_int_t width = (json_int_t)cell_value(NULL, key, value);

            if (!json_object_get(columns, key))
                json_object_set_new(columns, key,
                                    json_integer((json_int_t)cell_heading(NULL, key)));

            json_t *widest = json_object_get(columns, key);
            if (width > json_integer_value(widest))
                json_integer_set(widest, width);
        }
    return columns;
}

/* A NULL `row` gives the headings. */
static void print_row(FILE *out, json_t *columns, const json_t *row)
{
    size_t left = json_object_size(columns);
    const char *key;
    json_t *width;

    json_object_foreach (columns, key, width) {
        size_t used =
            row ? cell_value(out, key, json_object_get(row, key)) : cell_heading(out, key);

        if (--left > 0)
            pad(out, used, (size_t)json_integer_value(width));
    }
    fputc('\n', out);
}

static void print_table(FILE *out, json_t *rows)
{
    json_t *columns = measure_columns(rows);

    print_row(out, columns, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(out, columns, json_array_get(rows, i));
    json_decref(columns);
}

/* The keys in a section are data, such as the label of a counter, and stay as they are. */
static size_t put_key(FILE *out, const char *key, bool in_section)
{
    if (in_section && out)
        fprintf(out, "%*s", GAP, "");
    return in_section ? cell_text(out, bytes_of(key)) : cell_label(out, key);
}

/* Returns whether there were any. */
static bool print_pairs(FILE *out, json_t *object, bool in_section)
{
    size_t width = 0;
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        size_t needed = in_section || !is_section(value) ? put_key(NULL, key, in_section) : 0;
        width = MAX(width, needed);
    }
    json_object_foreach (object, key, value) {
        if (!in_section && is_section(value))
            continue;
        pad(out, put_key(out, key, in_section), width);
        cell_value(out, key, value);
        fputc('\n', out);
    }
    return width > 0;
}

static void print_members(FILE *out, json_t *reply)
{
    bool started = print_pairs(out, reply, false);
    const char *key;
    json_t *value;

    json_object_foreach (reply, key, value) {
        if (!is_section(value))
            continue;
        fputs(started ? "\n" : "", out);
        started = true;
        cell_label(out, key);
        fputc('\n', out);
        if (is_table(value))
            print_table(out, value);
        else
            print_pairs(out, value, true);
    }
}

void layout_print(FILE *out, json_t *reply)
{
    json_t *only =
        json_object_size(reply) == 1 ? json_object_iter_value(json_object_iter(reply)) : NULL;

    if (is_table(only)) {
        print_table(out, only);
    } else if (json_is_array(only) && json_array_size(only) == 0) {
        cell_label(out, json_object_iter_key(json_object_iter(reply)));
        fputs(": none\n", out);
    } else {
        print_members(out, reply);
    }
}

void layout_print_value(FILE *out, json_t *value)
{
    if (is_table(value)) {
        print_table(out, value);
    } else if (json_object_size(value) > 0) {
        print_pairs(out, value, true);
    } else {
        cell_value(out, "", value);
        fputc('\n', out);
    }
}
