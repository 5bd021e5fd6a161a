#include "policy/bans.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

#define FORMAT_VERSION "1"
#define HEADING                                                                                    \
    "version " FORMAT_VERSION "\n"                                                                 \
    "# ADDRESS[/PREFIX] EXPIRES REASON. Edit this only while the server is stopped.\n"

static struct ban *find(const struct bans *bans, const struct prefix *range)
{
    struct ban *ban;

    HASH_FIND(by_range, bans->by_range, range, sizeof *range, ban);
    return ban;
}

const struct ban *bans_find(const struct bans *bans, const struct prefix *range)
{
    return find(bans, range);
}

void bans_observe(struct bans *bans, ban_observer *observer, void *context)
{
    bans->observer = observer;
    bans->context = context;
}

static size_t stored_size(const struct ban *ban)
{
    return ban ? strlen(ban->line) + 1 : 0;
}

static void ban_free(struct bans *bans, struct ban *ban)
{
    if (bans->by_range && HASH_ADDED(by_range, ban))
        HASH_DELETE(by_range, bans->by_range, ban);
    if (ban->self != NO_HANDLE)
        handle_remove(&bans->all, ban->self);
    bans->with_length[ban->range.bits]--;
    bans->stored_size -= stored_size(ban);
    free(ban);
}

static void note_expiry(struct bans *bans, int64_t expires)
{
    if (expires != 0 && (bans->first_expiry == 0 || expires < bans->first_expiry))
        bans->first_expiry = expires;
}

static struct ban *ban_new(struct bans *bans, const struct prefix *range, int64_t expires,
                           struct bytes reason)
{
    char start[128];
    size_t size = (size_t)snprintf(start, sizeof start, "%s %" PRId64 "%s",
                                   prefix_format(range).text, expires, reason.size > 0 ? " " : "");
    struct ban *ban = calloc(1, sizeof *ban + size + reason.size + 1);

    if (!ban)
        return NULL;
    *ban = (struct ban){.range = *range, .expires = expires, .reason = ban->line + size};
    memcpy(ban->line, start, size);
    bytes_to_string(reason, ban->line + size, reason.size + 1);
    bans->with_length[range->bits]++;
    bans->stored_size += stored_size(ban);
    ban->self = handle_add(&bans->all, ban);
    HASH_ADD(by_range, bans->by_range, range, sizeof ban->range, ban);
    if (ban->self == NO_HANDLE || !HASH_ADDED(by_range, ban)) {
        ban_free(bans, ban);
        return NULL;
    }
    return ban;
}

const struct ban *bans_add(struct bans *bans, const struct prefix *range, int64_t expires,
                           struct bytes reason, struct error *error)
{
    struct ban *old = find(bans, range);

    if (reason.size > 0 && !text_is_presentable(reason, BAN_REASON_CHARACTERS)) {
        fail(error, "a reason is at most %d characters of UTF-8, with no control character",
             BAN_REASON_CHARACTERS);
        return NULL;
    }
    if (!old && bans->all.count >= BANS_MAX) {
        fail(error, "there are %d bans already, the most there can be", BANS_MAX);
        return NULL;
    }

    struct ban *ban = ban_new(bans, range, expires, reason);
    if (!ban) {
        fail(error, "out of memory");
        return NULL;
    }
    if (strlen(HEADING) + bans->stored_size - stored_size(old) > TEXTFILE_MAX) {
        ban_free(bans, ban);
        fail(error, "the bans would take more than %zu MiB: lift some, or shorten their reasons",
             TEXTFILE_MAX / MIB);
        return NULL;
    }
    if (old)
        ban_free(bans, old);
    note_expiry(bans, expires);
    if (bans->observer)
        bans->observer(bans->context, range);
    return ban;
}

bool bans_remove(struct bans *bans, const struct prefix *range)
{
    struct ban *ban = find(bans, range);
    bool found = ban != NULL;

    if (found)
        ban_free(bans, ban);
    if (found && bans->observer)
        bans->observer(bans->context, range);
    return found;
}

static bool has_passed(int64_t expiry, int64_t now)
{
    return expiry != 0 && expiry <= now;
}

void bans_remove_expired(struct bans *bans, int64_t now)
{
    struct ban *ban;

    if (!has_passed(bans->first_expiry, now))
        return;
    bans->first_expiry = 0;
    for (uint32_t cursor = 0; (ban = handle_next(&bans->all, &cursor));)
        if (has_passed(ban->expires, now))
            ban_free(bans, ban);
        else
            note_expiry(bans, ban->expires);
}

void bans_clear(struct bans *bans)
{
    struct ban *ban;

    for (uint32_t cursor = 0; (ban = handle_next(&bans->all, &cursor));)
        ban_free(bans, ban);
    handle_table_clear(&bans->all);
}

bool bans_cover(const struct bans *bans, const struct in6_addr *ip, int64_t now)
{
    for (uint32_t bits = ip_is_v4(ip) ? PREFIX_V4_BITS : 0; bits <= PREFIX_MAX_BITS; bits++) {
        if (bans->with_length[bits] == 0)
            continue;

        struct prefix range = prefix_of(ip, bits);
        const struct ban *ban = find(bans, &range);
        if (ban && !has_passed(ban->expires, now))
            return true;
    }
    return false;
}

const struct ban *bans_next(const struct bans *bans, uint32_t *cursor)
{
    return handle_next(&bans->all, cursor);
}

static bool parse_line(struct bans *bans, struct bytes line, struct error *error)
{
    struct bytes first = text_take_word(&line);
    struct bytes second = text_take_word(&line);
    struct prefix range;
    uint64_t expires = 0;

    if (first.data[0] == '#')
        return true;
    if (text_is(first, "version"))
        return text_is(second, FORMAT_VERSION) ||
               fail(error, "version %s is from a later release", text_quote(second).text);
    if (!prefix_parse(first, &range))
        return fail(error, "%s is not an address or a range", text_quote(first).text);
    if (second.size > 0 && !text_to_number(second, INT64_MAX, &expires))
        return fail(error, "expected a Unix time or 0, not %s", text_quote(second).text);
    return bans_add(bans, &range, (int64_t)expires, line, error) != NULL;
}

bool bans_parse(struct bans *bans, struct textfile *file, const char *name, struct error *error)
{
    struct bytes line;

    while (textfile_next(file, &line))
        if (!parse_line(bans, line, error))
            return fail(error, "%s:%u: %s", name, file->line_number, error->text);
    return true;
}

bool bans_format(const struct bans *bans, struct buffer *out)
{
    const struct ban *ban;
    bool ok = buffer_append(out, bytes_of(HEADING));

    for (uint32_t cursor = 0; ok && (ban = bans_next(bans, &cursor));)
        ok = buffer_append(out, bytes_of(ban->line)) && buffer_append(out, bytes_of("\n"));
    return ok;
}
