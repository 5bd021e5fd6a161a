/* What each packet from a player does. */
#include "hub/internal.h"

enum {
    GAME_ID_RETRY_MS = 10
};

static enum outcome refuse(struct connection *connection, enum packet_type reply)
{
    connection_reply(connection, reply);
    return HANDLED;
}

static bool is_allowed(const struct connection *connection, struct proposal proposal)
{
    proposal.ip = connection->source.peer.ip;
    return policy_check(connection->hub->parts.policy, &proposal) == VERDICT_ALLOWED;
}

static enum outcome announce(struct connection *connection, const struct packet *packet)
{
    struct lobby *lobby = hub_lobby(connection->hub);

    if (!is_allowed(connection, (struct proposal){.kind = PROPOSE_ANNOUNCE}))
        return refuse(connection, PACKET_ALREADY_ANNOUNCED);
    switch (lobby_announce(lobby, connection->session->player, packet->announce.scenario)) {
    case LOBBY_OK:
        return HANDLED;
    case LOBBY_HAS_GAME:
        return refuse(connection, PACKET_ALREADY_ANNOUNCED);
    case LOBBY_NO_GAME_ID:
        return connection_retry_in(connection, GAME_ID_RETRY_MS);
    default:
        connection_drop(connection, REASON_NO_MEMORY);
        return HANDLED;
    }
}

static enum outcome join(struct connection *connection, const struct packet *packet)
{
    static const enum packet_type refusals[] = {
        [LOBBY_HAS_GAME] = PACKET_ALREADY_HAS_GAME,
        [LOBBY_NO_SUCH_GAME] = PACKET_INVALID_GAME,
        [LOBBY_GAME_FULL] = PACKET_GAME_FULL,
    };
    struct lobby *lobby = hub_lobby(connection->hub);
    if (!is_allowed(connection, (struct proposal){.kind = PROPOSE_JOIN}))
        return refuse(connection, PACKET_INVALID_GAME);

    enum lobby_result result = lobby_join(lobby, connection->session->player, packet->join.game);
    return result == LOBBY_OK ? HANDLED : refuse(connection, refusals[result]);
}

static enum outcome leave(struct connection *connection, const struct packet *packet UNUSED)
{
    if (lobby_leave(hub_lobby(connection->hub), connection->session->player, REASON_LEFT) !=
        LOBBY_OK)
        connection_reply(connection, PACKET_NO_GAME);
    return HANDLED;
}

static enum outcome ready(struct connection *connection, const struct packet *packet UNUSED)
{
    lobby_ready(hub_lobby(connection->hub), connection->session->player);
    return HANDLED;
}

static enum outcome data(struct connection *connection, const struct packet *packet)
{
    struct session *opponent = session_opponent(connection->session);

    if (opponent && session_is_congested(opponent))
        return WAITING;
    if (opponent)
        session_send(opponent, packet);
    return HANDLED;
}

static enum outcome get_resource(struct connection *connection, const struct packet *packet)
{
    if (downloads_add(&connection->downloads, packet->get_resource.name))
        connection_continue_downloads(connection);
    else
        connection_drop(connection, REASON_NO_MEMORY);
    return HANDLED;
}

static enum outcome keep_alive(struct connection *connection UNUSED,
                               const struct packet *packet UNUSED)
{
    return HANDLED;
}

enum cost {
    FREE,
    LOBBY_REQUEST,
    DOWNLOAD
};

/* Types that are not listed are the server's own, and are ignored. */
static const struct request {
    enum outcome (*handle)(struct connection *connection, const struct packet *packet);
    enum cost cost;
    bool open_to_all; /* needs no login */
} requests[PACKET_TYPE_COUNT] = {
    [PACKET_LOGIN] = {login_request, LOBBY_REQUEST, .open_to_all = true},
    [PACKET_ANNOUNCE] = {announce, .cost = LOBBY_REQUEST},
    [PACKET_LEAVE] = {leave, .cost = LOBBY_REQUEST},
    [PACKET_JOIN] = {join, .cost = LOBBY_REQUEST},
    [PACKET_DATA] = {data, .cost = FREE},
    [PACKET_READY_TO_START] = {ready, .cost = LOBBY_REQUEST},
    [PACKET_GET_RESOURCE] = {get_resource, .cost = DOWNLOAD},
    [PACKET_KEEP_ALIVE] = {keep_alive, FREE, .open_to_all = true},
};

bool request_is_known(enum packet_type type)
{
    return requests[type].handle != NULL;
}

bool request_is_open_to_all(enum packet_type type)
{
    return requests[type].open_to_all;
}

/* Whether the answer would have room. */
static bool has_room(const struct connection *connection, enum cost cost)
{
    if (cost == DOWNLOAD)
        return connection->downloads.count < DOWNLOADS_MAX_WAITING;
    return cost == FREE || stream_queued(connection->stream) < FLOODED_BYTES;
}

/* Takes the cost, or returns how long until it can be taken. */
static uint64_t charge(struct connection *connection, enum cost cost)
{
    const struct hub_settings *settings = &connection->hub->settings;
    struct rate *rate = cost == DOWNLOAD ? &connection->download_rate : &connection->request_rate;
    struct rate_limit limit = {
        cost == DOWNLOAD ? settings->downloads_per_second : settings->requests_per_second, 1000};
    uint64_t wait_ms = rate_wait_ms(*rate, limit, connection->heard_ms);

    if (wait_ms == 0)
        rate_spend(rate, limit, connection->heard_ms);
    return wait_ms;
}

enum outcome request_handle(struct connection *connection, const struct packet *packet)
{
    const struct request *request = &requests[packet->type];
    const struct session *session = connection->session;

    if ((session && lobby_is_pending(connection->hub->lobby, session->player)) ||
        !has_room(connection, request->cost))
        return WAITING;

    uint64_t wait_ms = request->cost == FREE ? 0 : charge(connection, request->cost);
    if (wait_ms > 0)
        return connection_slow_down(
            connection, request->cost == DOWNLOAD ? LIMIT_DOWNLOADS : LIMIT_REQUESTS, wait_ms);
    return request->handle ? request->handle(connection, packet) : HANDLED;
}
