/*
 * Game ids that never repeat. The file holds a number above every id given out: ids are reserved in
 * blocks, ahead of need, so that giving one out waits for no disk. A crash skips the rest of a
 * block.
 */
#pragma once

#include "store/disk.h"

struct sequence;

/* Reads the file as it is, without reserving anything. `*next` is 1 if there is none. */
bool sequence_read(const char *path, uint64_t *next, struct error *error);

struct sequence *sequence_open(struct disk *disk, const char *path, struct error *error);

/* 0 while a slow disk has yet to confirm the next block. A disk that fails holds nothing up. */
uint32_t sequence_next(struct sequence *sequence);

/* After disk_stop(). Gives back the ids that were not used. */
void sequence_close(struct sequence *sequence);
