/* What each packet from a player does. */
#include "hub/internal.h"

enum {
    GAME_ID_RETRY_MS = 10
};

static enum outcome announce(struct connection *connection, const struct packet *packet)
{
    struct lobby *lobby = hub_lobby(connection->hub);

    switch (lobby_announce(lobby, connection->session->player, packet->announce.scenario)) {
    case LOBBY_OK:
        return HANDLED;
    case LOBBY_HAS_GAME:
        connection_reply(connection, PACKET_ALREADY_ANNOUNCED);
        return HANDLED;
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
    enum lobby_result result = lobby_join(lobby, connection->session->player, packet->join.game);

    if (result != LOBBY_OK)
        connection_reply(connection, refusals[result]);
    return HANDLED;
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
    if (connection->downloads.count == DOWNLOADS_MAX_WAITING)
        return WAITING;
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

/* Types that are not listed are the server's own, and are ignored. */
static const struct request {
    enum outcome (*handle)(struct connection *connection, const struct packet *packet);
    bool open_to_all; /* needs no login */
    bool answered;    /* adds to the sender's own output */
} requests[PACKET_TYPE_COUNT] = {
    [PACKET_LOGIN] = {.handle = login_request, .open_to_all = true, .answered = true},
    [PACKET_ANNOUNCE] = {.handle = announce, .answered = true},
    [PACKET_LEAVE] = {.handle = leave, .answered = true},
    [PACKET_JOIN] = {.handle = join, .answered = true},
    [PACKET_DATA] = {.handle = data},
    [PACKET_READY_TO_START] = {.handle = ready},
    [PACKET_GET_RESOURCE] = {.handle = get_resource},
    [PACKET_KEEP_ALIVE] = {.handle = keep_alive, .open_to_all = true},
};

bool request_is_known(enum packet_type type)
{
    return requests[type].handle != NULL;
}

bool request_is_open_to_all(enum packet_type type)
{
    return requests[type].open_to_all;
}

enum outcome request_handle(struct connection *connection, const struct packet *packet)
{
    const struct request *request = &requests[packet->type];
    const struct session *session = connection->session;

    if (session && lobby_is_pending(connection->hub->lobby, session->player))
        return WAITING;
    if (request->answered && stream_queued(connection->stream) >= FLOODED_BYTES)
        return WAITING;
    return request->handle ? request->handle(connection, packet) : HANDLED;
}
