/* The record of a match: games/YYYY-MM-DD/ID.txt, in the original server's format. */
#pragma once

#include "base/traffic.h"
#include "lobby/lobby.h"
#include "store/disk.h"
#include "wire/packet.h"

#define RECORDS_FOLDER "games"

enum {
    RECORDS_MAX_WAITING = 50000
};

/* How well one player is connected. */
struct player_link {
    uint16_t protocol;
    uint32_t drops; /* connections lost during the match */
    bool away;
    bool measured;
    struct link_quality quality;
};

struct record {
    enum reason reason;
    enum side ended_by;
    struct player_link links[SIDES];
    struct game_info game;
    struct traffic tcp[SIDES];
    struct traffic udp[SIDES];
};

/* Writes it in the background. A record that cannot be written is reported in the log. */
void record_save(struct disk *disk, const struct record *record);
