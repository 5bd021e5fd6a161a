/*
 * One list of bans for all nodes. Redis has a key for each range, and a bulletin only names the
 * range that has changed: each node then reads the key, so all end up with the last value written.
 * A lifted ban leaves a mark, or a node that was down meanwhile would bring it back.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "cluster/internal.h"

#define KEY_PREFIX "imperium:ban:"
#define LIFTED     "-"

enum {
    REMEMBER_LIFTED_SECONDS = 90 * 86400
};

/* From this node to Redis */

static void on_sent(void *context, const redisReply *reply, uint64_t tag UNUSED)
{
    struct cluster *cluster = context;

    if (--cluster->bans.unanswered == 0 && reply && cluster->state == MEMBER)
        bans_clear(&cluster->bans.unsent);
}

static void send_range(struct cluster *cluster, const struct prefix *range, bool only_new)
{
    const struct ban *ban = bans_find(cluster->parts.bans, range);
    struct address_text text = prefix_format(range);
    uint8_t room[BULLETIN_MAX];
    struct bytes notice = cluster_encode(
        cluster,
        &(struct bulletin){.type = BULLETIN_BAN_CHANGED, .ban_changed = {bytes_of(text.text)}},
        room);
    int64_t seconds = !ban                ? REMEMBER_LIFTED_SECONDS
                      : ban->expires == 0 ? 0
                                          : MAX(ban->expires - clock_now().unix_time, 1);

    cluster->bans.unanswered +=
        redis_send(cluster->redis, on_sent, 0, STEP "ban %s %s %" PRId64 " %d " REDIS_CHANNEL " %b",
                   redis_script(cluster->redis), text.text, ban ? ban->line : LIFTED,
                   MIN(seconds, INT32_MAX), only_new, BINARY(notice));
}

void shared_bans_on_change(void *context, const struct prefix *range)
{
    struct cluster *cluster = context;
    struct error error;

    if (cluster->bans.applying)
        return;
    if (!bans_add(&cluster->bans.unsent, range, 0, bytes_of(""), &error))
        log_noise(LOG_LEVEL_WARNING, "bans not shared", "the other nodes may miss a ban: %s",
                  error.text);
    if (cluster->state == MEMBER)
        send_range(cluster, range, false);
}

/* From Redis to this node */

/* `value` is a line of the ban file, or LIFTED. False if it changes nothing. */
static bool apply(struct bans *bans, const struct prefix *range, struct bytes value)
{
    const struct ban *old = bans_find(bans, range);
    struct error error;
    uint64_t expires;

    if (bytes_equal(value, bytes_of(LIFTED)))
        return bans_remove(bans, range);
    if (old && bytes_equal(value, bytes_of(old->line)))
        return false;
    text_take_word(&value);
    return text_to_number(text_take_word(&value), INT64_MAX, &expires) &&
           bans_add(bans, range, (int64_t)expires, value, &error);
}

static void on_fetched(void *context, const redisReply *reply, uint64_t tag UNUSED)
{
    struct cluster *cluster = context;
    struct prefix range;

    if (cluster->state >= LEAVING || !prefix_parse(reply_string_at(reply, 0), &range))
        return;
    if (bans_find(&cluster->bans.unsent, &range)) {
        /* Our own change may be older or newer than this value. Asking after it shows which won. */
        if (cluster->bans.unanswered > 0)
            shared_bans_fetch(cluster, reply_string_at(reply, 0));
        return;
    }
    bans_remove_expired(cluster->parts.bans, clock_now().unix_time);
    cluster->bans.applying = true;
    bool changed = apply(cluster->parts.bans, &range, reply_string_at(reply, 1));
    cluster->bans.applying = false;
    if (!changed)
        return;

    bool banned = bans_find(cluster->parts.bans, &range) != NULL;
    log_activity("bans by other nodes", "another node has %s %s",
                 banned ? "banned" : "lifted the ban on", prefix_format(&range).text);
    if (banned)
        hub_expel(cluster->parts.hub, &range);
    ban_file_save_soon(&cluster->bans.saver);
}

void shared_bans_fetch(struct cluster *cluster, struct bytes range)
{
    redis_send(cluster->redis, on_fetched, 0, STEP "read_ban %b", redis_script(cluster->redis),
               BINARY(range));
}

static void scan(struct cluster *cluster, struct bytes cursor);

static void on_scanned(void *cluster, const redisReply *reply, uint64_t tag UNUSED)
{
    struct bytes cursor = reply_string_at(reply, 0);
    struct bytes key;

    if (cursor.size == 0)
        return;
    for (size_t i = 0; (key = reply_string_at(reply_at(reply, 1), i)).size >= strlen(KEY_PREFIX);
         i++)
        shared_bans_fetch(cluster, bytes_after(key, strlen(KEY_PREFIX)));
    if (!bytes_equal(cursor, bytes_of("0")))
        scan(cluster, cursor);
}

static void scan(struct cluster *cluster, struct bytes cursor)
{
    redis_send(cluster->redis, on_scanned, 0, "SCAN %b MATCH " KEY_PREFIX "* COUNT 500",
               BINARY(cursor));
}

/* What was changed here wins, then what Redis has, and then what only this node remembers. */
void shared_bans_merge(struct cluster *cluster)
{
    const struct ban *ban;

    bans_remove_expired(cluster->parts.bans, clock_now().unix_time);
    for (uint32_t cursor = 0; (ban = bans_next(&cluster->bans.unsent, &cursor));)
        send_range(cluster, &ban->range, false);
    for (uint32_t cursor = 0; (ban = bans_next(cluster->parts.bans, &cursor));)
        send_range(cluster, &ban->range, true);
    scan(cluster, bytes_of("0"));
}
