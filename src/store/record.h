/* The record of a match: games/YYYY-MM-DD/ID.txt, in the original server's format. */
#pragma once

#include "base/traffic.h"
#include "lobby/lobby.h"
#include "store/disk.h"

#define RECORDS_FOLDER "games"

enum {
    RECORDS_MAX_WAITING = 50000
};

struct record {
    struct game_info game;
    struct traffic tcp[SIDES];
    struct traffic udp[SIDES];
};

/* Writes it in the background. A record that cannot be written is reported in the log. */
void record_save(struct disk *disk, const struct record *record);
