/*
 * A map as a person draws it. A line is a comment after ';', a rule as NAME = VALUE, or a row:
 *
 *     .  floor     #  stone     1 to 6  coloured wall     > v < ^  a spawn point on the floor
 *
 * A space, and whatever lies beyond a row's end, is stone.
 */
#pragma once

#include "common/container.h"

/* It changes `text`, which has a zero after its `size` bytes. */
bool drawing_pack(char *text, size_t size, struct container *container, struct failure *failure);
