/*
 * A match's map. A protocol-2 player fetches it and says so. A protocol-0 player is sent it, and
 * has it once TCP has acknowledged the last byte: any sooner, StartAction could overtake the map.
 */
#include <stdlib.h>

#include "base/timer.h"
#include "hub/internal.h"

enum {
    CHECK_MS = 20
};

struct map_push {
    struct match *match;
    struct map map;
    struct event *timer;
    struct {
        enum {
            NOTHING_TO_CHECK,
            ON_ITS_WAY,
            FAILED
        } state;
        uint64_t end; /* a position in the player's stream */
    } sides[SIDES];
};

/* The events are dispatched last, as they may end the match and free this. */
static void on_check(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct map_push *push = argument;
    struct hub *hub = push->match->hub;

    for (enum side side = HOST; side < SIDES; side++) {
        struct session *session = push->match->sessions[side];

        if (push->sides[side].state == NOTHING_TO_CHECK)
            continue;
        timer_after(push->timer, CHECK_MS);
        if (push->sides[side].state == FAILED) {
            session_leave(session, REASON_MAP_FAILED);
            break;
        }
        if (stream_has_delivered(session->connection->stream, push->sides[side].end)) {
            push->sides[side].state = NOTHING_TO_CHECK;
            lobby_have_map(hub_lobby(hub), session->player);
        }
    }
    hub_dispatch(hub);
}

struct map_push *map_push_new(struct match *match, const struct map *map)
{
    struct map_push *push = malloc(sizeof *push);

    if (!push)
        return NULL;
    *push = (struct map_push){
        .match = match, .map = *map, .timer = evtimer_new(match->hub->parts.loop, on_check, push)};
    resource_retain(map->file);
    if (!push->timer) {
        map_push_free(push);
        return NULL;
    }
    return push;
}

void map_push_free(struct map_push *push)
{
    if (!push)
        return;
    event_discard(push->timer);
    resource_release(push->map.file);
    free(push);
}

const struct map *map_push_map(const struct map_push *push)
{
    return &push->map;
}

void map_push_begin(struct session *session)
{
    const struct match *match = session->match;
    const struct map *map = &match->push->map;
    struct download_request request = {DOWNLOAD_PUSHED, match->record.game.id, bytes_of(map->name),
                                       .file = map->file};

    connection_download(session->connection, &request);
}

void map_push_on_step(struct session *session, struct download_step step)
{
    const struct match *match = session->match;

    if (step.result == DOWNLOAD_GOES_ON || !match || match->record.game.id != step.id)
        return;
    match->push->sides[session->side].state = step.result == DOWNLOAD_DONE ? ON_ITS_WAY : FAILED;
    match->push->sides[session->side].end = stream_position(session->connection->stream);
    timer_after(match->push->timer, 0);
}
