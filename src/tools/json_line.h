/* JSON for scripts, which is also safe on a terminal. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Prints one line of printable ASCII. `flags` are json_dumps()'s. False when out of memory. */
bool json_line_print(FILE *out, const json_t *value, size_t flags);
