/* Banned address ranges. A look-up costs one probe for each prefix length in use. */
#pragma once

#include "base/handle.h"
#include "base/hash.h"
#include "base/prefix.h"
#include "base/textfile.h"

enum {
    BANS_MAX = 100000,
    BAN_REASON_CHARACTERS = 200
};

struct ban {
    struct prefix range;
    int64_t expires; /* Unix time; 0 for never */
    const char *reason;

    handle self;
    UT_hash_handle by_range;
    char line[]; /* as stored, which ends with the reason */
};

typedef void ban_observer(void *context, const struct prefix *range);

/* Starts zeroed. */
struct bans {
    struct handle_table all;
    struct ban *by_range;
    uint32_t with_length[PREFIX_MAX_BITS + 1];
    size_t stored_size;   /* of their lines; a ban that the file has no room for is refused */
    int64_t first_expiry; /* no ban expires before this; 0 if none ever does */
    ban_observer *observer;
    void *context;
};

void bans_clear(struct bans *bans);

/* The observer hears of each ban that is added or removed, but not of one that expires. */
void bans_observe(struct bans *bans, ban_observer *observer, void *context);

/* The ban on exactly that range, or NULL. */
const struct ban *bans_find(const struct bans *bans, const struct prefix *range);

/* Replaces any ban on exactly that range. The reason is empty or presentable text. */
const struct ban *bans_add(struct bans *bans, const struct prefix *range, int64_t expires,
                           struct bytes reason, struct error *error);

/* False if there is no ban on exactly that range. */
bool bans_remove(struct bans *bans, const struct prefix *range);

/* They count towards the limits until then. It costs nothing while there is none. */
void bans_remove_expired(struct bans *bans, int64_t now);

bool bans_cover(const struct bans *bans, const struct in6_addr *ip, int64_t now);

/* Walks as handle_next() does. */
const struct ban *bans_next(const struct bans *bans, uint32_t *cursor);

/* The stored form. See docs/management.md. */
bool bans_parse(struct bans *bans, struct textfile *file, const char *name, struct error *error);
bool bans_format(const struct bans *bans, struct buffer *out);
