/* A match outside the lobby: its seats in the relay, its start, its end and its record. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "hub/internal.h"

static void match_free(struct match *match)
{
    if (match->self != NO_HANDLE)
        handle_remove(&match->hub->matches, match->self);
    free(match);
}

static struct seat_claim claim_for(const struct session *session)
{
    const struct connection *connection = session->connection;
    bool from_anywhere =
        !connection->source.origin || session->hub->settings.udp_bind == UDP_BIND_FIRST;

    return (struct seat_claim){connection->source.peer.ip, from_anywhere};
}

static struct match *match_new(struct hub *hub, const struct game_info *game)
{
    struct match *match = malloc(sizeof *match);
    struct seat_claim claims[SIDES];

    if (!match)
        return NULL;
    *match = (struct match){.hub = hub, .self = handle_add(&hub->matches, match)};
    for (enum side side = HOST; side < SIDES; side++) {
        match->sessions[side] = handle_get(&hub->sessions, game->players[side].owner);
        claims[side] = claim_for(match->sessions[side]);
    }
    if (match->self != NO_HANDLE)
        match->table = relay_open(hub->parts.relay, match->self, claims);
    if (!match->table) {
        match_free(match);
        return NULL;
    }
    return match;
}

void match_open_seats(struct hub *hub, const struct lobby_event *event)
{
    uint32_t id = event->game.id;
    struct match *match = match_new(hub, &event->game);

    if (!match) {
        log_noise(LOG_LEVEL_WARNING, "joins refused",
                  "cannot open the seats of game %" PRIu32 ": %s", id,
                  errno == EADDRINUSE ? "no UDP port is left in --udp-ports" : strerror(errno));
        lobby_seats_refused(hub->lobby, id);
        return;
    }
    for (enum side side = HOST; side < SIDES; side++) {
        match->sessions[side]->match = match;
        match->sessions[side]->side = side;
    }
    lobby_seats_opened(hub->lobby, id);
}

/* At least one of the two players is still here. */
static struct match *match_of(const struct hub *hub, const struct game_info *game)
{
    const struct session *session = handle_get(&hub->sessions, game->players[HOST].owner);

    if (!session)
        session = handle_get(&hub->sessions, game->players[GUEST].owner);
    return session->match;
}

void match_begin(struct hub *hub, const struct lobby_event *event)
{
    const struct game_info *game = &event->game;
    struct match *match = match_of(hub, game);

    log_activity("games begun", "game %" PRIu32 " began: %s against %s, scenario %u", game->id,
                 text_quote(bytes_of(game->players[HOST].name)).text,
                 text_quote(bytes_of(game->players[GUEST].name)).text, game->scenario);
    for (enum side side = HOST; side < SIDES; side++) {
        struct bytes opponent = bytes_of(game->players[other_side(side)].name);
        struct packet joined = {.type = PACKET_GAME_JOINED,
                                .game_joined = {table_port(match->table, side), opponent}};

        session_send(match->sessions[side], &joined);
        connection_wake(match->sessions[side]->connection);
    }
}

void match_start_action(struct hub *hub, const struct lobby_event *event)
{
    table_start(match_of(hub, &event->game)->table);
}

static void on_started(void *context, handle id)
{
    struct hub *hub = context;
    struct match *match = handle_get(&hub->matches, id);

    match->action_ms = clock_ms();
    for (enum side side = HOST; side < SIDES; side++)
        if (match->sessions[side])
            connection_watch(match->sessions[side]->connection);
}

uint64_t match_heard_ms(const struct session *session)
{
    uint64_t on_udp = table_traffic(session->match->table, session->side).received.last_ms;

    return MAX(on_udp, session->connection->heard_ms);
}

static void release(struct session *session)
{
    session_send(session, &(struct packet){.type = PACKET_GAME_ENDED});
    session->connection->heard_ms = match_heard_ms(session);
    session->match->sessions[session->side] = NULL;
    session->match = NULL;
    connection_wake(session->connection);
}

void match_end(struct hub *hub, const struct lobby_event *event)
{
    const struct game_info *game = &event->game;
    struct match *match = match_of(hub, game);

    log_activity("games ended", "game %" PRIu32 " ended after %" PRId64 " s, by %s: %s", game->id,
                 game->ended - game->started,
                 text_quote(bytes_of(game->players[event->ended_by].name)).text,
                 reason_text(event->reason));
    for (enum side side = HOST; side < SIDES; side++)
        if (match->sessions[side])
            release(match->sessions[side]);
    match->record.game = *game;
    table_close(match->table);
    hub_end_if_drained(hub);
}

/* Only now are the relay's counts final. */
static void on_closed(void *context, handle id, const struct table *table)
{
    struct hub *hub = context;
    struct match *match = handle_get(&hub->matches, id);

    for (enum side side = HOST; side < SIDES; side++)
        match->record.udp[side] = table_traffic(table, side);
    record_save(hub->parts.disk, &match->record);
    match_free(match);
}

struct relay_handlers match_relay_handlers(struct hub *hub)
{
    return (struct relay_handlers){on_started, on_closed, hub};
}
