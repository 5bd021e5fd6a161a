/*
 * The replays on the disk, and the room that they take. Its calls block, and are for one thread;
 * any thread may use the atomic members.
 */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

/* Room is counted in blocks, so that tiny files are not free. */
static inline uint64_t archive_room_for(uint64_t size)
{
    return howmany(size, 4 * KIB) * 4 * KIB;
}

struct replay_name {
    char day[sizeof "YYYY-MM-DD"];
    uint32_t game;
};

struct replay_path {
    char text[48];
};

struct replay_path replay_path_of(const struct replay_name *name);

/* Starts zeroed. */
struct archive {
    _Atomic uint64_t max_size;
    _Atomic uint64_t max_total;
    _Atomic uint64_t used; /* by finished replays, and reserved for those under way */
    _Atomic uint64_t pruned;
    struct buffer finished; /* oldest first; at most one for each block of `used` */
    uint64_t prunable;      /* the room that those take */
    bool surveyed;
};

/* Deletes the oldest finished replays until `size` more bytes fit, or none if they cannot. */
bool archive_reserve(struct archive *archive, uint64_t size);

/* A new file, which a crash cannot leave without its opening. Sets errno on failure. */
bool archive_create(const struct replay_name *name, struct bytes opening);

/* Takes a finished replay, which may be pruned from now on. One of no size is deleted. */
void archive_add(struct archive *archive, const struct replay_name *name, uint64_t size);
void archive_clear(struct archive *archive);
