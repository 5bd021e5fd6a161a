/* A logged-in player, between the lobby and a connection. */
#include <stdlib.h>

#include "hub/internal.h"

static void session_free(struct session *session)
{
    if (session->self != NO_HANDLE)
        handle_remove(&session->hub->sessions, session->self);
    free(session);
}

enum lobby_result session_open(struct connection *connection, struct bytes name)
{
    struct hub *hub = connection->hub;
    struct session *session = malloc(sizeof *session);
    enum lobby_result result = LOBBY_NO_MEMORY;

    if (!session)
        return result;
    *session = (struct session){
        .hub = hub, .self = handle_add(&hub->sessions, session), .connection = connection};

    struct lobby_login login = {.name = name, .owner = session->self, .number = connection->number};
    if (session->self != NO_HANDLE)
        result = lobby_login(hub_lobby(hub), &login, &session->player);
    if (result == LOBBY_OK)
        connection->session = session;
    else
        session_free(session);
    return result;
}

void session_close(struct session *session, enum reason reason)
{
    struct hub *hub = session->hub;

    if (session->match)
        session->match->sessions[session->side] = NULL;
    lobby_logout(hub_lobby(hub), session->player, reason);
    session_free(session);
    hub_dispatch(hub);
}

struct session *session_opponent(const struct session *session)
{
    return session->match ? session->match->sessions[other_side(session->side)] : NULL;
}

bool session_is_congested(const struct session *session)
{
    return stream_queued(session->connection->stream) >= CONGESTED_BYTES;
}

/* News that piled up for a slow reader would hold up the Data behind it. */
static bool is_backed_up(const struct session *session)
{
    return session_is_congested(session) || stream_is_blocked(session->connection->stream);
}

void session_send(struct session *session, const struct packet *packet)
{
    connection_send(session->connection, packet);
    if (is_backed_up(session))
        lobby_set_backed_up(session->hub->lobby, session->player, true);
}

void session_on_sent(struct session *session)
{
    struct session *opponent = session_opponent(session);

    if (opponent && !session_is_congested(session))
        connection_wake(opponent->connection);
    lobby_set_backed_up(hub_lobby(session->hub), session->player, is_backed_up(session));
    hub_dispatch(session->hub);
}
