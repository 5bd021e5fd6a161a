/* A person's or a bot's side of the game: joining, the copy of the world, and moving. */
#pragma once

#include "common/messages.h"
#include "common/program.h"

enum {
    CHAT_LINES = 8,
    MAX_OFFERS = 16
};

/* What the player does in one tick. */
struct intent {
    int32_t turn; /* degrees */
    bool walks;
    int32_t bearing; /* of the walk, from the heading */
    bool fires;
};

struct player {
    struct options options;
    struct imperium *client;
    enum {
        LOOKING,
        JOINING,
        PLAYING,
        LEAVING,
        GONE
    } state;
    char status[128];       /* what it is waiting for, if anything */
    struct failure failure; /* why it is leaving, unless it chose to */
    uint32_t offers[MAX_OFFERS];
    uint32_t offer_count;

    struct map map;
    struct replica_world *world;
    struct replica_ref self;
    struct spawn pose; /* ahead of the referee by the steps in `move` */
    int32_t health;
    int32_t deaths;
    struct move move;
    int32_t ticks_until_move;
    int32_t ticks_until_loaded;

    char chat[CHAT_LINES][CHAT_SIZE]; /* a ring */
    uint32_t chat_count;
};

/* With the options set. False when out of memory. */
bool player_start(struct player *player);
void player_poll(struct player *player);
void player_tick(struct player *player, struct intent intent);
void player_say(struct player *player, const char *text);

/* Go on polling until it is GONE. */
void player_leave(struct player *player);
void player_clear(struct player *player);

/* To the referee and back, or -1 before it has been measured. */
int32_t player_ping_ms(const struct player *player);
