/* A reply as people see it, whether it tells of a success or a failure. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A complaint goes to `err`, and the rest to `out`. Changes `reply`. */
void show_for_people(FILE *out, FILE *err, json_t *reply);
