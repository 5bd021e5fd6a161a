/* The bans on disk. */
#pragma once

#include "policy/bans.h"
#include "store/disk.h"

#define BAN_FILE "bans.txt"

/* A missing file is an empty one. */
bool ban_file_load(struct bans *bans, const char *path, struct error *error);

/* Saves the bans as they are now. `done` gets 0 once they are safe, or else an errno. */
void ban_file_save(struct disk *disk, const struct bans *bans,
                   void (*done)(void *context, handle who, int cause), void *context, handle who);

/* For changes that nobody waits for. It makes one write at a time, however fast they come. */
struct ban_saver {
    struct disk *disk;
    struct bans *bans;
    bool saving;
    bool unsaved;
};

/* The saver lasts until disk_stop(). A failure is logged. */
void ban_file_save_soon(struct ban_saver *saver);
