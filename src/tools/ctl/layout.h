/* Any reply, laid out for people by its shape alone, so that a new command needs no code here. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Plain members come first, one a line. Then each object is a section, and each list a table. */
void layout_print(FILE *out, json_t *reply);

/* Any value, with its keys as they are. */
void layout_print_value(FILE *out, json_t *value);
