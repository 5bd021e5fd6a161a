/* The terminal: drawing on it, and reading its keys. */
#pragma once

#include <wchar.h>

#include "client/player.h"

enum {
    MAX_TYPED = 70 /* characters; with any name, the line then fits a message */
};

/* Starts zeroed. */
struct controls {
    bool typing;
    wchar_t typed[MAX_TYPED + 1];
    bool swapped; /* the view from above is the large one */
    int32_t bearing;
    int32_t walk_ticks;
    int32_t turn;
    bool fires;
};

/* screen.c */
bool screen_open(struct failure *failure);
void screen_draw(const struct player *player, const struct controls *controls);
void screen_close(void);

/* controls.c */
void controls_read(struct controls *controls, struct player *player);
struct intent controls_take_intent(struct controls *controls);
