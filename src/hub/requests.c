/* The table of what each packet from a player does and costs, and how a refusal is worded. */
#include "base/text.h"
#include "hub/nodes.h"

/* Protocol 0 has few refusals, so others become the nearest that the game acts on. */
static enum packet_type refusal_in_protocol_0(enum packet_type request, enum refusal refusal)
{
    static const enum packet_type exact[REFUSAL_COUNT] = {
        [REFUSED_UNKNOWN_REQUEST] = PACKET_INVALID_PROTOCOL,
        [REFUSED_LOGGED_IN] = PACKET_ALREADY_LOGGED_IN,
        [REFUSED_WRONG_PASSWORD] = PACKET_INVALID_PASSWORD,
        [REFUSED_INVALID_NAME] = PACKET_INVALID_NAME,
        [REFUSED_NAME_TAKEN] = PACKET_NAME_TAKEN,
        [REFUSED_HAS_GAME] = PACKET_ALREADY_HAS_GAME,
        [REFUSED_NO_GAME] = PACKET_NO_GAME,
        [REFUSED_GAME_FULL] = PACKET_GAME_FULL,
    };

    if (request == PACKET_LOGIN && refusal == REFUSED_BY_RULES)
        return PACKET_INVALID_NAME;
    if (request == PACKET_ANNOUNCE)
        return PACKET_ALREADY_ANNOUNCED;
    if (exact[refusal] != 0)
        return exact[refusal];
    return request == PACKET_LOGIN ? PACKET_SERVER_FULL : PACKET_INVALID_GAME;
}

enum packet_type request_for(enum game_kind kind)
{
    static const enum packet_type requests[] = {[GAME_PUBLIC] = PACKET_JOIN,
                                                [GAME_PRIVATE] = PACKET_JOIN_PRIVATE,
                                                [GAME_QUICK] = PACKET_QUICK_MATCH};

    return requests[kind];
}

struct packet refusal_packet(uint16_t protocol, enum packet_type request, enum refusal refusal,
                             const char *detail)
{
    struct bytes reason = bytes_of(detail ? detail : refusal_text(refusal));

    if (protocol != PROTOCOL_2)
        return (struct packet){.type = refusal_in_protocol_0(request, refusal)};
    return (struct packet){.type = PACKET_ERROR,
                           .error = {(uint16_t)request, (uint16_t)refusal, reason}};
}

enum outcome request_answer_proposal(struct connection *connection, const struct packet *request,
                                     enum refusal refusal, const struct proposal *proposal)
{
    if (refusal) {
        struct packet reply = refusal_packet(connection->session->protocol, request->type, refusal,
                                             proposal ? proposal->reason : NULL);
        session_send(connection->session, &reply);
    }
    return HANDLED;
}

enum outcome request_answer(struct connection *connection, const struct packet *request,
                            enum refusal refusal)
{
    return request_answer_proposal(connection, request, refusal, NULL);
}

static enum outcome unknown_request(struct connection *connection, const struct packet *packet)
{
    return request_answer(connection, packet, REFUSED_UNKNOWN_REQUEST);
}

static enum outcome goodbye_request(struct connection *connection,
                                    const struct packet *packet UNUSED)
{
    connection_drop(connection, REASON_LEFT);
    return HANDLED;
}

/* Rules see the name as it is looked up, so that no other spelling gets round them. */
static enum outcome propose_download(struct connection *connection,
                                     struct download_request *request)
{
    char path[RESOURCE_MAX_NAME + 1];
    struct proposal proposal = {.kind = PROPOSE_RESOURCE};

    if (!request->file && resource_name_is_valid(request->name)) {
        proposal.text = resource_path(request->name, path);
        if (session_propose(connection->session, &proposal) != NOT_REFUSED)
            request->denial = proposal.reason ? proposal.reason : refusal_text(REFUSED_BY_RULES);
    }
    return connection_download(connection, request);
}

static enum outcome get_resource_request(struct connection *connection, const struct packet *packet)
{
    return propose_download(connection,
                            &(struct download_request){.name = packet->get_resource.name});
}

static enum outcome fetch_request(struct connection *connection, const struct packet *packet)
{
    const struct match *match = connection->session->match;
    const struct map *map = match && match->push ? map_push_map(match->push) : NULL;
    struct download_request request = {DOWNLOAD_FETCH,
                                       packet->fetch.id,
                                       packet->fetch.name,
                                       NULL,
                                       packet->fetch.offset,
                                       packet->fetch.version,
                                       NULL};

    if (map && bytes_equal(text_trim(request.name), bytes_of(map->name)))
        request.file = map->file;
    return propose_download(connection, &request);
}

static enum outcome cancel_fetch_request(struct connection *connection, const struct packet *packet)
{
    downloads_cancel(&connection->downloads, packet->cancel_fetch.id);
    return HANDLED;
}

struct request {
    request_handler *handle;
    enum {
        IN_0 = 1,
        IN_2 = 2,
        IN_BOTH = IN_0 | IN_2
    } protocols;
    enum cost {
        FREE,
        LOBBY_REQUEST,
        DOWNLOAD
    } cost;
};

/* clang-format off */
static const struct request requests[PACKET_TYPE_COUNT] = {
    [PACKET_LOGIN]            = {login_request,        IN_BOTH, LOBBY_REQUEST},
    [PACKET_KEEP_ALIVE]       = {keep_alive_request,   IN_BOTH, FREE},
    [PACKET_ACK]              = {ack_request,          IN_2,    FREE},
    [PACKET_GOODBYE]          = {goodbye_request,      IN_2,    FREE},

    [PACKET_ANNOUNCE]         = {announce_request,     IN_BOTH, LOBBY_REQUEST},
    [PACKET_ANNOUNCE_PRIVATE] = {announce_request,     IN_2,    LOBBY_REQUEST},
    [PACKET_JOIN]             = {join_request,         IN_BOTH, LOBBY_REQUEST},
    [PACKET_JOIN_PRIVATE]     = {join_private_request, IN_2,    LOBBY_REQUEST},
    [PACKET_QUICK_MATCH]      = {quick_match_request,  IN_2,    LOBBY_REQUEST},
    [PACKET_CANCEL]           = {cancel_request,       IN_2,    LOBBY_REQUEST},
    [PACKET_LEAVE]            = {leave_request,        IN_BOTH, LOBBY_REQUEST},
    [PACKET_SET_LIST]         = {set_list_request,     IN_2,    LOBBY_REQUEST},
    [PACKET_CHAT]             = {chat_request,         IN_2,    LOBBY_REQUEST},

    [PACKET_DATA]             = {data_request,         IN_BOTH, FREE},
    [PACKET_READY_TO_START]   = {ready_request,        IN_BOTH, LOBBY_REQUEST},
    [PACKET_HAVE_MAP]         = {have_map_request,     IN_2,    FREE},
    [PACKET_DATAGRAM]         = {datagram_request,     IN_2,    FREE},
    [PACKET_UNBIND]           = {unbind_request,       IN_2,    FREE},
    [PACKET_LINK]             = {link_request,         IN_2,    LOBBY_REQUEST},

    [PACKET_GET_RESOURCE]     = {get_resource_request, IN_0,    DOWNLOAD},
    [PACKET_FETCH]            = {fetch_request,        IN_2,    DOWNLOAD},
    [PACKET_CANCEL_FETCH]     = {cancel_fetch_request, IN_2,    FREE},
};
/* clang-format on */

/* NULL if the packet is to be ignored. */
static const struct request *find_request(const struct session *session, uint16_t type)
{
    static const struct request unknown = {unknown_request, IN_2, LOBBY_REQUEST};
    bool in_2 = session && session->protocol == PROTOCOL_2;

    if (type < PACKET_TYPE_COUNT && (requests[type].protocols & (in_2 ? IN_2 : IN_0)))
        return &requests[type];
    return in_2 && packet_is_numbered(type) ? &unknown : NULL;
}

/* Whether the answer would have room. In protocol 0 a join can add a download too: its map. */
static bool has_room(const struct connection *connection, enum cost cost)
{
    const struct session *session = connection->session;

    if (!session)
        return stream_queued(connection->stream) < FLOODED_BYTES;
    if ((cost == DOWNLOAD || session->protocol == PROTOCOL_0) &&
        connection->downloads.count >= DOWNLOADS_MAX_WAITING)
        return false;
    return session_backlog(session) < FLOODED_BYTES;
}

/* Takes the cost, or returns how long until it can be taken. */
static uint64_t charge(struct connection *connection, enum cost cost)
{
    const struct hub_settings *settings = &connection->hub->settings;
    struct rate *rate = cost == DOWNLOAD ? &connection->download_rate : &connection->request_rate;
    struct rate_limit limit = {
        cost == DOWNLOAD ? settings->downloads_per_second : settings->requests_per_second, 1000};

    return rate_take(rate, limit, connection->heard_ms)
               ? 0
               : rate_wait_ms(*rate, limit, connection->heard_ms);
}

/* What follows a login or a join waits for its answer, but for what keeps the connection alive. */
static bool is_held_back(const struct session *session, uint16_t type)
{
    return session && type != PACKET_KEEP_ALIVE && type != PACKET_ACK &&
           (session->on_errand || lobby_is_pending(session->hub->lobby, session->player));
}

/* A player whose match ends during a drain moves on with its next request, and repeats it there. */
static bool moves_on(struct session *session, enum cost cost)
{
    return session && cost == LOBBY_REQUEST && session->hub->parts.policy->draining &&
           session_evacuate(session);
}

enum outcome request_handle(struct connection *connection, const struct frame *frame)
{
    const struct request *request = find_request(connection->session, frame->type);
    struct packet packet = {.type = frame->type};

    if (connection->session && connection->session->bridge)
        return bridge_handle(connection, frame);
    if (!request)
        return HANDLED;
    if (request->handle != unknown_request && !packet_decode(frame, &packet)) {
        connection_drop(connection, REASON_SHORT_PACKET);
        return HANDLED;
    }
    if (is_held_back(connection->session, frame->type) ||
        (request->cost != FREE && !has_room(connection, request->cost)))
        return WAITING;
    if (moves_on(connection->session, request->cost))
        return HANDLED;

    uint64_t wait_ms = request->cost == FREE ? 0 : charge(connection, request->cost);
    if (wait_ms > 0)
        return connection_slow_down(
            connection, request->cost == DOWNLOAD ? LIMIT_DOWNLOADS : LIMIT_REQUESTS, wait_ms);
    return request->handle(connection, &packet);
}
