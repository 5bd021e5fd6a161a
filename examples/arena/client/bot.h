/* A player who hunts the nearest other one. It knows no more than any player does. */
#pragma once

#include "client/player.h"

struct intent bot_think(const struct player *player);
