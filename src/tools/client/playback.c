#include "tools/client/playback.h"

#include <inttypes.h>

#include "base/clock.h"
#include "tools/client/screen.h"

enum {
    ENTRIES_PER_TURN = 64
};

/* Whether the side sent it, and it reached the opponent's game. */
static bool is_ours(const struct playback *playback, const struct entry *entry)
{
    if (entry->side != playback->side)
        return false;
    if (entry->kind == ENTRY_DATAGRAM)
        return !(entry->datagram.flags & (DATAGRAM_HAD_NOWHERE_TO_GO | DATAGRAM_DID_NOT_OPEN)) &&
               entry->body.size <= IMPERIUM_MAX_DATAGRAM;
    return entry->kind == ENTRY_MESSAGE || entry->kind == ENTRY_CHAT || entry->kind == ENTRY_READY;
}

static bool advance(struct playback *playback, struct error *error)
{
    enum reading result = replay_reader_next(playback->reader, &playback->next, error);

    playback->is_over = result != READ_ENTRY;
    return result != READ_FAILED;
}

/* Opening */

static bool survey(struct playback *playback, struct error *error)
{
    const struct entry *entry = &playback->next;
    uint64_t missing = 0;
    bool capped = false;
    bool ok;

    while ((ok = advance(playback, error)) && !playback->is_over) {
        playback->unsent += is_ours(playback, entry);
        missing += entry->kind == ENTRY_GAP ? entry->gap.count : 0;
        capped |= entry->kind == ENTRY_CAPPED;
    }
    if (ok && missing > 0)
        screen_note("The replay has gaps: %" PRIu64 " entries are missing.", missing);
    if (ok && (capped || !playback->reader->has_ended))
        screen_note("The replay stops before the end of its match.");
    return ok;
}

bool playback_open(struct playback *playback, const char *path, uint8_t side, struct error *error)
{
    *playback = (struct playback){.reader = replay_reader_open(path, error), .side = side};
    if (!playback->reader || !survey(playback, error) ||
        !replay_reader_rewind(playback->reader, error))
        return false;
    if (!(playback->reader->match.flags & MATCH_HAD_STARTED))
        return advance(playback, error);
    playback->next = (struct entry){.kind = ENTRY_STARTED};
    playback->is_over = false;
    return true;
}

void playback_close(struct playback *playback)
{
    replay_reader_free(playback->reader);
}

/* Playing */

void playback_on_event(struct playback *playback, const struct imperium_event *event)
{
    if (event->type == IMPERIUM_MATCH_BEGAN) {
        playback->is_playing = true;
        playback->anchor_us = clock_us();
    } else if (event->type == IMPERIUM_MATCH_STARTED) {
        playback->has_started = true;
    } else if (event->type == IMPERIUM_WRITABLE) {
        playback->queue_is_full = false;
    } else if (event->type == IMPERIUM_MATCH_ENDED) {
        playback->is_playing = false;
    }
}

int32_t playback_timeout(const struct playback *playback)
{
    const struct entry *next = &playback->next;
    uint64_t now_us = clock_us() - playback->anchor_us + playback->anchored_us;

    if (!playback->is_playing || playback->is_over || playback->queue_is_full)
        return -1;
    if (next->kind == ENTRY_STARTED)
        return playback->is_ready && !playback->has_started ? -1 : 0;
    if (next->time_us <= now_us || !(is_ours(playback, next) || next->kind == ENTRY_ENDED))
        return 0;
    return (int32_t)MIN((next->time_us - now_us - 1) / 1000 + 1, INT32_MAX);
}

static int32_t send_ready(struct playback *playback, struct imperium *client)
{
    int32_t result = imperium_ready(client);

    playback->is_ready |= result == IMPERIUM_OK;
    return result;
}

static int32_t send_chat(struct imperium *client, struct bytes text)
{
    char string[2 * KIB];

    if (imperium_get(client, IMPERIUM_GET_OPPONENT_PROTOCOL) == 0)
        return IMPERIUM_OK;
    return bytes_to_string(text, string, sizeof string)
               ? imperium_chat(client, IMPERIUM_CHANNEL_OPPONENT, string)
               : IMPERIUM_E_ARGUMENT;
}

static int32_t send_next(struct playback *playback, struct imperium *client)
{
    struct bytes body = playback->next.body;

    switch (playback->next.kind) {
    case ENTRY_MESSAGE:
        return imperium_send(client, body.data, (uint32_t)body.size);
    case ENTRY_DATAGRAM:
        playback->datagram_ms = clock_ms();
        return imperium_send_datagram(client, body.data, (uint32_t)body.size);
    case ENTRY_CHAT:
        return send_chat(client, body);
    default:
        return send_ready(playback, client);
    }
}

/* After IMPERIUM_E_STATE, the event that explains it is on its way. */
static bool on_result(struct playback *playback, int32_t result, struct error *error)
{
    playback->queue_is_full = result == IMPERIUM_E_AGAIN;
    playback->is_playing = result != IMPERIUM_E_STATE;
    return result == IMPERIUM_OK || result == IMPERIUM_E_AGAIN || result == IMPERIUM_E_STATE ||
           fail(error, "cannot send: %s", imperium_error_text(result));
}

static bool step(struct playback *playback, struct imperium *client, struct error *error)
{
    const struct entry *next = &playback->next;

    if (next->kind == ENTRY_STARTED && !playback->is_ready) /* it was before the recording */
        return on_result(playback, send_ready(playback, client), error);
    if (next->kind == ENTRY_STARTED) {
        playback->anchor_us = clock_us();
        playback->anchored_us = next->time_us;
    } else if (is_ours(playback, next)) {
        int32_t result = send_next(playback, client);

        if (result != IMPERIUM_OK)
            return on_result(playback, result, error);
        playback->unsent -= playback->unsent > 0; /* the file may have grown */
    }
    return advance(playback, error);
}

bool playback_send(struct playback *playback, struct imperium *client, struct error *error)
{
    for (int i = 0; i < ENTRIES_PER_TURN && playback_timeout(playback) == 0; i++)
        if (!step(playback, client, error))
            return false;
    return true;
}
