/*
 * The file that a download is for. It is written under another name beside its path, and takes the
 * path only when it is whole. A map's path is made of the cache and its digest alone, so nothing
 * that a server says can lead elsewhere.
 */
#pragma once

#include <openssl/sha.h>

#include "client/events.h"

struct target;

/* NULL when out of memory. Neither touches the disk. NULL for `cache` is the user's own. */
struct target *target_new(const char *path);
struct target *target_new_map(const char *cache, const uint8_t digest[static SHA256_DIGEST_LENGTH]);

/* Removes what is unfinished. Takes NULL. */
void target_free(struct target *target);

const char *target_path(const struct target *target);

enum target_search {
    TARGET_SEARCHING,
    TARGET_FOUND,
    TARGET_MISSING
};

/* Whether the cache has a map. Each call hashes one slice of it: repeat while TARGET_SEARCHING. */
enum target_search target_search(struct target *target, uint32_t size);

/* Starts the file, or starts it again. */
bool target_begin(struct target *target, struct failure *failure);
bool target_append(struct target *target, struct bytes bytes, struct failure *failure);

/* Checks a map's digest, and gives the file its path. */
bool target_finish(struct target *target, struct failure *failure);
