/*
 * Single values on a terminal. Each function returns the number of columns that its output takes,
 * and with a NULL `out` only measures.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/util.h"

/* Escapes, as the shell's $'...' reads it, all that is invisible or that the locale lacks. */
size_t cell_text(FILE *out, struct bytes text);

/* A key as words: "openGames" is "Open games", or as a heading "OPEN GAMES". */
size_t cell_label(FILE *out, const char *key);
size_t cell_heading(FILE *out, const char *key);

/* Any value on one line, or a dash for none. Its key tells whether a number is a time. */
size_t cell_value(FILE *out, const char *key, const json_t *value);
