/* The hub's life, and the lobby's events on their way out. */
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "base/timer.h"
#include "hub/nodes.h"

/* Events for one player, who may be gone */

static void tell_admitted(struct session *session, const struct lobby_event *event UNUSED)
{
    session->admitted = true;
    if (session->protocol == PROTOCOL_2)
        session_welcome(session);
    else
        session_reply(session, PACKET_LOGIN_OK);
    session_update_search(session);
    session_wake(session);
}

static void tell_count(struct session *session, const struct lobby_event *event)
{
    uint16_t count = (uint16_t)MIN(event->player_count, UINT16_MAX);

    session_send(session, &(struct packet){.type = PACKET_PLAYER_COUNT, .player_count = {count}});
}

static void tell_announced(struct session *session, const struct lobby_event *event)
{
    const struct game_info *game = &event->game;

    if (game->kind == GAME_PRIVATE)
        session_send(
            session,
            &(struct packet){.type = PACKET_INVITE,
                             .invite = {game->id, bytes_of(invite_format(game->invite).text)}});
    else
        session_send(session,
                     &(struct packet){.type = PACKET_ANNOUNCE_OK, .announce_ok = {game->id}});
}

static void tell_added(struct session *session, const struct lobby_event *event)
{
    const struct game_info *game = &event->game;
    struct bytes host = bytes_of(game->players[HOST].name);

    session_send(session, &(struct packet){.type = PACKET_GAME_ADDED,
                                           .game_added = {game->id, game->scenario, host}});
}

static void tell_removed(struct session *session, const struct lobby_event *event)
{
    session_send(session,
                 &(struct packet){.type = PACKET_GAME_REMOVED, .game_removed = {event->game.id}});
}

static void tell_join_failed(struct session *session, const struct lobby_event *event)
{
    const char *detail = event->refusal == REFUSED_BY_RULES ? session->hub->pair_refusal : NULL;
    struct packet reply =
        refusal_packet(session->protocol, request_for(event->game.kind), event->refusal, detail);

    session_send(session, &reply);
    session_wake(session);
}

static void act_on(struct hub *hub, const struct lobby_event *event)
{
    static const struct {
        void (*tell)(struct session *session, const struct lobby_event *event);
        void (*change)(struct hub *hub, const struct lobby_event *event);
    } actions[] = {
        [LOBBY_ADMITTED] = {.tell = tell_admitted},
        [LOBBY_PLAYER_COUNT] = {.tell = tell_count},
        [LOBBY_ANNOUNCED] = {.tell = tell_announced},
        [LOBBY_GAME_ADDED] = {.tell = tell_added},
        [LOBBY_GAME_REMOVED] = {.tell = tell_removed},
        [LOBBY_JOIN_FAILED] = {.tell = tell_join_failed},
        [LOBBY_PAIRED_ELSEWHERE] = {.tell = session_meet_elsewhere},
        [LOBBY_OFFER_CHANGED] = {.change = hub_publish_offer},
        [LOBBY_SEATS_WANTED] = {.change = match_open_seats},
        [LOBBY_MATCH_BEGAN] = {.change = match_begin},
        [LOBBY_MATCH_READY] = {.change = match_start_action},
        [LOBBY_MATCH_ENDED] = {.change = match_end},
    };
    struct session *session = handle_get(&hub->sessions, event->to);

    if (actions[event->kind].change)
        actions[event->kind].change(hub, event);
    else if (session)
        actions[event->kind].tell(session, event);
}

void hub_dispatch(struct hub *hub)
{
    struct lobby_event event;

    if (hub->dispatching)
        return;
    hub->dispatching = true;
    while (lobby_next_event(hub->lobby, &event))
        act_on(hub, &event);
    hub->dispatching = false;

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
    net_set_stall_timeout(hub->parts.net, settings->stall_timeout_ms);
    relay_set_limits(hub->parts.relay, settings->seats);
    recorder_configure(hub->parts.recorder, &settings->replays);
    for (uint32_t cursor = 0; (connection = handle_next(&hub->connections, &cursor));)
        connection_watch(connection);
}

void hub_set_certificate(struct hub *hub, SSL_CTX *tls)
{
    SSL_CTX_free(hub->tls);
    hub->tls = tls;
}

void hub_set_maps(struct hub *hub, struct map_table *table)
{
    map_table_free(hub->maps.table);
    hub->maps.table = table;
    map_table_check(table);
}

static bool make_parts(struct hub *hub, const struct hub_settings *settings)
{
    struct lobby_config config = {
        .limits = settings->lobby, .next_game_id = next_game_id, .context = hub->parts.sequence};

    random_fill(&config.hash_key, sizeof config.hash_key);
    origins_init(&hub->origins, config.hash_key);
    hub->maps =
        (struct maps){.disk = hub->parts.disk, .on_digest = match_on_digest, .context = hub};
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
    else if (relay_start(parts->relay, parts->loop, match_relay_handlers(hub), error))
        return hub;
    hub_free(hub);
    return NULL;
}

void hub_stop(struct hub *hub)
{
    struct session *session;
    struct connection *connection;

    hub->parts.policy->draining = true;

    /* Nobody needs news of the others' going, but both players of a game hear of its end. */
    for (uint32_t cursor = 0; (session = handle_next(&hub->sessions, &cursor));)
        lobby_set_backed_up(hub->lobby, session->player, true);
    for (uint32_t cursor = 0; (session = handle_next(&hub->sessions, &cursor));) {
        lobby_leave(hub_lobby(hub), session->player, REASON_SHUTDOWN);
        hub_dispatch(hub);
    }
    for (uint32_t cursor = 0; (session = handle_next(&hub->sessions, &cursor));)
        session_end(session, REASON_SHUTDOWN);
    for (uint32_t cursor = 0; (connection = handle_next(&hub->connections, &cursor));)
        connection_drop(connection, REASON_SHUTDOWN);
    errands_stop(hub); /* only now that no search is left to start one */
    splices_stop(hub);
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
    map_table_free(hub->maps.table);
    origins_clear(&hub->origins);
    lobby_free(hub->lobby);
    handle_table_clear(&hub->connections);
    handle_table_clear(&hub->sessions);
    handle_table_clear(&hub->matches);
    handle_table_clear(&hub->errands);
    handle_table_clear(&hub->splices);
    free(hub);
}
