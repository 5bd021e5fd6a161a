/* The bans on disk. */
#pragma once

#include "policy/bans.h"
#include "store/disk.h"

#define BAN_FILE "bans.txt"

/* A missing file is an empty one. */
bool ban_file_load(struct bans *bans, const char *path, struct error *error);

/* Saves the bans as they are now. `done` runs once they are safe (`cause` 0) or cannot be (errno).
 */
void ban_file_save(struct disk *disk, const struct bans *bans,
                   void (*done)(void *context, handle who, int cause), void *context, handle who);
