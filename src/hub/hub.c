/* The hub's life, and the lobby's events on their way out. */
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "base/timer.h"
#include "hub/internal.h"

/* The packet that tells one player of an event. */
static struct packet packet_for(const struct lobby_event *event)
{
    const struct game_info *game = &event->game;

    switch (event->kind) {
    case LOBBY_ADMITTED:
        return (struct packet){.type = PACKET_LOGIN_OK};
    case LOBBY_PLAYER_COUNT:
        return (struct packet){.type = PACKET_PLAYER_COUNT,
                               .player_count = {(uint16_t)MIN(event->player_count, UINT16_MAX)}};
    case LOBBY_ANNOUNCED:
        return (struct packet){.type = PACKET_ANNOUNCE_OK, .announce_ok = {game->id}};
    case LOBBY_GAME_ADDED:
        return (struct packet){
            .type = PACKET_GAME_ADDED,
            .game_added = {game->id, game->scenario, bytes_of(game->players[HOST].name)}};
    case LOBBY_GAME_REMOVED:
        return (struct packet){.type = PACKET_GAME_REMOVED, .game_removed = {game->id}};
    default:
        return (struct packet){.type = PACKET_INVALID_GAME};
    }
}

static void tell_player(struct hub *hub, const struct lobby_event *event)
{
    struct session *session = handle_get(&hub->sessions, event->to);
    struct packet packet = packet_for(event);

    if (!session)
        return;
    session_send(session, &packet);
    if (event->kind == LOBBY_ADMITTED || event->kind == LOBBY_JOIN_FAILED)
        connection_wake(session->connection); /* no longer pending */
}

void hub_dispatch(struct hub *hub)
{
    static void (*const actions[])(struct hub *, const struct lobby_event *) = {
        [LOBBY_ADMITTED] = tell_player,           [LOBBY_PLAYER_COUNT] = tell_player,
        [LOBBY_ANNOUNCED] = tell_player,          [LOBBY_GAME_ADDED] = tell_player,
        [LOBBY_GAME_REMOVED] = tell_player,       [LOBBY_JOIN_FAILED] = tell_player,
        [LOBBY_SEATS_WANTED] = match_open_seats,  [LOBBY_MATCH_BEGAN] = match_begin,
        [LOBBY_MATCH_READY] = match_start_action, [LOBBY_MATCH_ENDED] = match_end,
    };
    struct lobby_event event;

    while (lobby_next_event(hub->lobby, &event))
        actions[event.kind](hub, &event);

    uint64_t deadline = lobby_deadline(hub->lobby);
    if (deadline < hub->lobby_timer_ms) {
        hub->lobby_timer_ms = deadline;
        timer_at(hub->lobby_timer, deadline);
    }
}

struct lobby *hub_lobby(struct hub *hub)
{
    lobby_set_time(hub->lobby, clock_now());
    return hub->lobby;
}

static void on_lobby_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct hub *hub = argument;

    hub->lobby_timer_ms = NEVER;
    lobby_set_time(hub->lobby, clock_now());
    hub_dispatch(hub);
}

static uint32_t next_game_id(void *sequence)
{
    return sequence_next(sequence);
}

void hub_configure(struct hub *hub, const struct hub_settings *settings)
{
    struct connection *connection;

    hub->settings = *settings;
    lobby_set_limits(hub->lobby, settings->lobby);
    relay_set_limits(hub->parts.relay, settings->seats);
    for (uint32_t cursor = 0; (connection = handle_next(&hub->connections, &cursor));)
        connection_watch(connection);
}

void hub_set_certificate(struct hub *hub, SSL_CTX *tls)
{
    SSL_CTX_free(hub->tls);
    hub->tls = tls;
}

static bool make_parts(struct hub *hub, const struct hub_settings *settings)
{
    struct lobby_config config = {
        .limits = settings->lobby, .next_game_id = next_game_id, .context = hub->parts.sequence};

    random_fill(&config.hash_key, sizeof config.hash_key);
    origins_init(&hub->origins, config.hash_key);
    hub->lobby = lobby_new(&config);
    hub->lobby_timer = evtimer_new(hub->parts.loop, on_lobby_timer, hub);
    hub->drain_timer = evtimer_new(hub->parts.loop, hub_on_drained, hub);
    if (!hub->lobby || !hub->lobby_timer || !hub->drain_timer)
        return false;
    hub_configure(hub, settings);
    return true;
}

struct hub *hub_new(const struct hub_parts *parts, const struct hub_settings *settings,
                    struct error *error)
{
    struct hub *hub = malloc(sizeof *hub);

    if (hub)
        *hub = (struct hub){.parts = *parts, .lobby_timer_ms = NEVER};
    if (!hub || !make_parts(hub, settings))
        fail_errno(error, "cannot set up the lobby");
    else if (relay_start(parts->relay, match_relay_handlers(hub), error))
        return hub;
    hub_free(hub);
    return NULL;
}

void hub_stop(struct hub *hub)
{
    struct session *session;
    struct connection *connection;

    /* Nobody needs news of the others' going, but both players of a game hear of its end. */
    for (uint32_t cursor = 0; (session = handle_next(&hub->sessions, &cursor));)
        lobby_set_backed_up(hub->lobby, session->player, true);
    for (uint32_t cursor = 0; (session = handle_next(&hub->sessions, &cursor));) {
        lobby_leave(hub_lobby(hub), session->player, REASON_SHUTDOWN);
        hub_dispatch(hub);
    }
    for (uint32_t cursor = 0; (connection = handle_next(&hub->connections, &cursor));)
        connection_drop(connection, REASON_SHUTDOWN);
    relay_stop(hub->parts.relay);
    event_del(hub->drain_timer);
}

void hub_free(struct hub *hub)
{
    if (!hub)
        return;
    event_discard(hub->lobby_timer);
    event_discard(hub->drain_timer);
    SSL_CTX_free(hub->tls);
    origins_clear(&hub->origins);
    lobby_free(hub->lobby);
    handle_table_clear(&hub->connections);
    handle_table_clear(&hub->sessions);
    handle_table_clear(&hub->matches);
    free(hub);
}
