/* Login, and its refusals in the order that the protocol gives them. */
#include "base/log.h"
#include "hub/internal.h"

struct refusal {
    enum packet_type reply;
    const char *text;
};

static const struct refusal unknown_version = {PACKET_INVALID_PROTOCOL, "unknown protocol version"};
static const struct refusal logged_in = {PACKET_ALREADY_LOGGED_IN, "already logged in"};
static const struct refusal full = {PACKET_SERVER_FULL, "the server is full"};
static const struct refusal draining = {PACKET_SERVER_FULL, "the server is draining"};
static const struct refusal wrong_password = {PACKET_INVALID_PASSWORD, "wrong password"};
static const struct refusal forbidden_name = {PACKET_INVALID_NAME, "a forbidden word in the name"};
static const struct refusal invalid_name = {PACKET_INVALID_NAME, "not a valid name"};
static const struct refusal name_taken = {PACKET_NAME_TAKEN, "the name is taken"};

static const struct refusal *check(const struct connection *connection, const struct packet *packet)
{
    const struct hub *hub = connection->hub;
    struct proposal proposal = {PROPOSE_LOGIN, connection->source.peer.ip, packet->login.name,
                                packet->login.secret};

    if (packet->login.version != 0)
        return &unknown_version;
    if (connection->session)
        return &logged_in;
    if (lobby_is_full(hub->lobby))
        return &full;
    switch (policy_check(hub->parts.policy, &proposal)) {
    case VERDICT_DRAINING:
        return &draining;
    case VERDICT_WRONG_PASSWORD:
        return &wrong_password;
    case VERDICT_FORBIDDEN_NAME:
        return &forbidden_name;
    default:
        return NULL;
    }
}

static const struct refusal *enter(struct connection *connection, struct bytes name)
{
    switch (session_open(connection, name)) {
    case LOBBY_OK:
        return NULL;
    case LOBBY_INVALID_NAME:
        return &invalid_name;
    case LOBBY_NAME_TAKEN:
        return &name_taken;
    default:
        return &full;
    }
}

enum outcome login_request(struct connection *connection, const struct packet *packet)
{
    struct origin *origin = connection->session ? NULL : connection->source.origin;
    struct rate_limit guesses = {connection->hub->settings.guesses_per_minute, 60000};

    /* The right password waits too, or its quick answer would give it away. */
    uint64_t wait_ms = origin ? rate_wait_ms(origin->guesses, guesses, clock_ms()) : 0;
    if (wait_ms > 0)
        return connection_slow_down(connection, LIMIT_WRONG_PASSWORDS, wait_ms);

    const struct refusal *refusal = check(connection, packet);
    if (origin && refusal == &wrong_password)
        rate_spend(&origin->guesses, guesses, clock_ms());
    if (!refusal)
        refusal = enter(connection, packet->login.name);
    if (refusal) {
        /* Without the name: people type their password there by mistake. */
        log_noise(LOG_LEVEL_INFO, "logins refused", "%s: login refused: %s",
                  connection_label(connection).text, refusal->text);
        connection_reply(connection, refusal->reply);
        return HANDLED;
    }
    log_activity("logins", "%s logged in", connection_label(connection).text);
    lobby_admit(connection->hub->lobby, connection->session->player);
    return HANDLED;
}
