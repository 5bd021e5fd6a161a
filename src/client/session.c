/* The session, which outlives its connections: logging in, acknowledging, resuming and closing. */
#include "client/internal.h"

#define REQUEST_WINDOW (JOURNAL_WINDOW + 128 * KIB) /* so that Leave need not wait behind Data */
#define MOST_BACKLOG   MIB                          /* only a faulty server lets it come to this */
#define READ_BUDGET    MIB                          /* for one round of work */

enum {
    /* How often to send KeepAlive, unless the server wants it sooner */
    LOBBY_PULSE_MS = 5000,
    MATCH_PULSE_MS = 1000,
    FASTEST_PULSE_MS = 50,

    /* How long to wait for its answer */
    LOBBY_PATIENCE_MS = 10000,
    MATCH_PATIENCE_MS = 4000,
    FINAL_PATIENCE_MS = 60000, /* when there is no resuming */

    GOODBYE_MS = 2000, /* the most that closing waits when nothing but the Goodbye is at stake */

    MOST_MOVES = 32,     /* in a row, */
    MOVE_ROW_MS = 60000, /* each this soon after the last */

    CODE_SERVER_FULL = 4,
    CODE_NO_SESSION = 10
};

/* Sending */

static void write_packet(struct imperium *client, const struct packet *packet)
{
    struct buffer encoded = {0};
    size_t size = packet_size(packet);
    uint8_t *room = buffer_reserve(&encoded, size);

    if (room) {
        packet_encode(packet, room);
        channel_write(&client->channel, (struct bytes){room, size});
    } else {
        client->events.starved = true;
    }
    buffer_clear(&encoded);
}

/* Without resuming, the journal only holds what waits for the login. */
static void write_kept(struct imperium *client, struct bytes packets)
{
    struct journal *journal = &client->session.journal;

    channel_write(&client->channel, packets);
    if (!client->session.resumable)
        journal_confirm(journal, journal->sent);
}

static bool send_numbered(struct imperium *client, const struct packet *packet)
{
    struct bytes kept = journal_keep(&client->session.journal, packet);

    if (kept.data && client->session.state == SESSION_ONLINE)
        write_kept(client, kept);
    return kept.data != NULL;
}

void session_send(struct imperium *client, const struct packet *packet)
{
    enum session_state state = client->session.state;

    if (!packet_is_numbered(packet->type)) {
        if (state == SESSION_ONLINE)
            write_packet(client, packet);
    } else if (state != SESSION_PARTING && !send_numbered(client, packet)) {
        client->events.starved = true;
    }
}

static size_t backlog(const struct imperium *client)
{
    return MAX(client->session.journal.kept.size, client->channel.output.size);
}

bool session_takes_requests(const struct imperium *client)
{
    const struct session *session = &client->session;

    return session->state != SESSION_NEW && session->state != SESSION_OVER && !session->close_by;
}

int32_t session_request(struct imperium *client, const struct packet *packet)
{
    bool is_bulk = packet->type == PACKET_DATA || packet->type == PACKET_CHAT;

    if (!session_takes_requests(client))
        return IMPERIUM_E_STATE;
    if (backlog(client) >= (is_bulk ? JOURNAL_WINDOW : REQUEST_WINDOW)) {
        client->session.owes_writable = true;
        return IMPERIUM_E_AGAIN;
    }
    client->session.moves = 0;
    return send_numbered(client, packet) ? IMPERIUM_OK : IMPERIUM_E_SYSTEM;
}

static bool has_become_writable(const struct imperium *client)
{
    return client->session.owes_writable && backlog(client) < JOURNAL_WINDOW;
}

/* Ending */

void session_end(struct imperium *client, const struct failure *outcome)
{
    struct session *session = &client->session;

    session->state = SESSION_OVER;
    session->outcome = *outcome;
    session->owes_writable = false;
    match_clear(client);
    downloads_clear(client);
    channel_free(&client->channel);
    journal_clear(&session->journal);
    dialer_clear(&client->dialer);
}

static void say_goodbye(struct imperium *client)
{
    session_send(client, &(struct packet){.type = PACKET_GOODBYE});
}

void session_abandon(struct imperium *client)
{
    say_goodbye(client);
    session_end(client, &(struct failure){.error = IMPERIUM_E_CANCELLED});
}

static void end_with(struct imperium *client, enum imperium_error error, uint32_t code,
                     struct bytes reason)
{
    struct failure outcome = {.error = error, .code = code};

    if (reason.size == 0)
        reason = bytes_of(imperium_error_text(error));
    reason.size = MIN(reason.size, sizeof outcome.text - 1);
    bytes_to_string(reason, outcome.text, sizeof outcome.text);
    session_end(client, &outcome);
}

/* Without resuming nothing is confirmed, and only the server's orderly close shows that it read. */
static bool has_delivered_all(const struct imperium *client)
{
    const struct session *session = &client->session;

    if (session->resumable || session->state == SESSION_CONNECTING)
        return session->journal.kept.size == 0;
    return client->channel.ended && client->channel.output.size == 0;
}

void session_report_away(struct imperium *client, const struct failure *failure)
{
    if (!client->session.seems_away)
        NOTIFY(client, IMPERIUM_RECONNECTING, .text = bytes_of(failure->text));
    client->session.seems_away = true;
}

static void lose_connection(struct imperium *client, const struct failure *failure)
{
    struct session *session = &client->session;

    if (session->state == SESSION_CONNECTING || session->state == SESSION_RESUMING) {
        dialer_retry(client, failure);
    } else if (session->state == SESSION_PARTING && has_delivered_all(client)) {
        session_end(client, &(struct failure){0});
    } else if (session->state == SESSION_ONLINE && session->resumable) {
        session->state = SESSION_RESUMING;
        dialer_restart(client, session->grace_ms);
        session_report_away(client, failure);
    } else {
        session_end(client, failure);
    }
}

int32_t imperium_close(struct imperium *client)
{
    struct session *session = &client->session;
    uint32_t limit = client->settings.timeout_ms;

    if (!session_takes_requests(client))
        return IMPERIUM_E_STATE;
    if (has_delivered_all(client))
        limit = session->state == SESSION_CONNECTING ? 0 : MIN(limit, GOODBYE_MS);
    session->close_by = now_ms() + limit;
    return IMPERIUM_OK;
}

/* A Goodbye rules out resuming, so it waits until nothing could need sending again. */
static bool may_part(const struct session *session)
{
    return session->close_by && session->state == SESSION_ONLINE && session->journal.kept.size == 0;
}

static void go_on_closing(struct imperium *client)
{
    if (may_part(&client->session)) {
        say_goodbye(client);
        client->session.state = SESSION_PARTING;
    }
    if (now_ms() < client->session.close_by)
        return;
    say_goodbye(client);
    if (has_delivered_all(client))
        session_end(client, &(struct failure){0});
    else
        end_with(client, IMPERIUM_E_TIMEOUT, 0,
                 bytes_of("the server did not confirm all that was sent"));
}

/* Logging in */

int32_t imperium_connect(struct imperium *client, const char *host, uint16_t port)
{
    struct failure failure;

    if (!host || !*host || port == 0)
        return IMPERIUM_E_ARGUMENT;
    if (client->session.state != SESSION_NEW)
        return IMPERIUM_E_STATE;
    client->session.state = SESSION_CONNECTING;
    if (!dialer_start(client, host, port, &failure))
        session_end(client, &failure);
    return IMPERIUM_OK;
}

void session_log_in(struct imperium *client)
{
    const struct settings *settings = &client->settings;
    const char *secret = settings->ticket ? settings->ticket : settings->password;
    struct packet packet = {
        .type = PACKET_LOGIN,
        .login = {.version = PROTOCOL_2,
                  .name = bytes_of(settings->name ? settings->name : ""),
                  .secret = bytes_of(secret ? secret : ""),
                  .capabilities = CAN_MOVE | (settings->resume ? CAN_RESUME : 0U) |
                                  (settings->seal ? CAN_SEAL : 0U),
                  .kind = settings->ticket ? LOGIN_WITH_TICKET : LOGIN_WITH_PASSWORD,
                  .list = settings->list,
                  .scenario = settings->scenario}};

    if (client->session.state == SESSION_RESUMING) {
        packet.login.kind = LOGIN_TO_RESUME;
        packet.login.secret = buffer_bytes(&dialer_contact(&client->dialer)->token);
        packet.login.received = journal_ack(&client->session.journal).ack.count;
    }
    write_packet(client, &packet);
}

static void begin(struct imperium *client, const struct packet *packet)
{
    struct session *session = &client->session;

    session->resumable = client->settings.resume && packet->welcome.capabilities & CAN_RESUME;
    NOTIFY(client, IMPERIUM_CONNECTED, .name = packet->welcome.name);
}

static bool take_welcome(struct imperium *client, const struct packet *packet)
{
    struct session *session = &client->session;
    struct bytes missed;

    if (packet->welcome.token.size > MAX_SETTING ||
        !journal_since(&session->journal, packet->welcome.received, &missed))
        return false;
    if (session->state == SESSION_CONNECTING)
        begin(client, packet);
    else if (session->seems_away)
        NOTIFY(client, IMPERIUM_RESUMED);
    dialer_settle(client, packet->welcome.token);
    session->seems_away = false;
    session->state = SESSION_ONLINE;
    session->grace_ms = packet->welcome.grace_ms;
    session->keep_alive_ms = MAX(packet->welcome.keep_alive_ms, FASTEST_PULSE_MS);
    session->kept_alive_at = session->silent_since = 0;
    if (client->match.active)
        route_resume(client); /* first, because what was missed may lead to another match */
    write_kept(client, missed);
    downloads_resume(client);
    return true;
}

static void retry(struct imperium *client, struct bytes reason)
{
    struct failure failure;

    failure_set(&failure, IMPERIUM_E_REFUSED, "%.*s", (int)reason.size, (const char *)reason.data);
    dialer_retry(client, &failure);
}

/* This server is done with the session, which ends unless a Move has left another that may not be.
 */
static void take_last_word(struct imperium *client, enum imperium_error error, uint32_t code,
                           struct bytes reason)
{
    struct dialer *dialer = &client->dialer;

    dialer_contact(dialer)->disowned = true;
    if (dialer_has_lead(dialer) && !(dialer->home.disowned && dialer->lead.disowned))
        retry(client, reason);
    else
        end_with(client, error, code, reason);
}

static void take_refusal(struct imperium *client, uint16_t code, struct bytes reason)
{
    if (client->session.state == SESSION_CONNECTING)
        end_with(client, IMPERIUM_E_REFUSED, code, reason);
    else if (code == CODE_NO_SESSION)
        take_last_word(client, IMPERIUM_E_LOST, code, reason);
    else
        retry(client, reason);
}

static bool take_before_welcome(struct imperium *client, const struct packet *packet)
{
    if (packet->type == PACKET_WELCOME)
        return take_welcome(client, packet);
    if (packet->type == PACKET_ERROR)
        take_refusal(client, packet->error.code, packet->error.reason);
    else if (packet->type == PACKET_SERVER_FULL)
        take_refusal(client, CODE_SERVER_FULL, bytes_of("the server is full"));
    else if (packet->type == PACKET_INVALID_PROTOCOL)
        take_last_word(client, IMPERIUM_E_PROTOCOL, 0,
                       bytes_of("the server is too old for protocol 2"));
    return true;
}

/* Moving */

static bool is_moved_too_often(struct session *session)
{
    uint64_t now = now_ms();

    session->moves = now - session->moved_at < MOVE_ROW_MS ? session->moves + 1 : 1;
    session->moved_at = now;
    return session->moves > MOST_MOVES;
}

/* A Move that answers a Login gains no time, so only those that follow a Welcome need counting. */
static bool take_move(struct imperium *client, const struct packet *packet)
{
    struct session *session = &client->session;

    if (session->state == SESSION_PARTING)
        return true;
    if (!session->resumable || !dialer_take_lead(client, packet))
        return false;
    if (session->state == SESSION_ONLINE) {
        if (is_moved_too_often(session)) {
            end_with(client, IMPERIUM_E_PROTOCOL, 0,
                     bytes_of("the server keeps moving the session"));
            return true;
        }
        session->state = SESSION_RESUMING;
        dialer_restart(client, session->grace_ms);
    }
    dialer_follow_lead(client);
    return true;
}

/* Receiving */

static void acknowledge(struct imperium *client)
{
    struct journal *journal = &client->session.journal;

    if (client->session.resumable && journal->acknowledged != journal->received) {
        struct packet ack = journal_ack(journal);
        session_send(client, &ack);
    }
}

/* The first Ack answers a KeepAlive that followed Welcome, and so comes after the list. */
static bool take_ack(struct imperium *client, uint32_t count)
{
    struct session *session = &client->session;

    if (!session->listed)
        NOTIFY(client, IMPERIUM_LISTED);
    session->listed = true;
    return !session->resumable || journal_confirm(&session->journal, count);
}

static bool is_logged_in(const struct session *session)
{
    return session->state == SESSION_ONLINE || session->state == SESSION_PARTING;
}

static bool take_packet(struct imperium *client, const struct packet *packet, size_t size)
{
    struct session *session = &client->session;

    if (packet->type == PACKET_GOODBYE) {
        /* One that crosses ours matters only if it leaves something in doubt. */
        if (session->state != SESSION_PARTING || (!session->resumable && packet->goodbye.code != 0))
            take_last_word(client, IMPERIUM_E_DISMISSED, packet->goodbye.code,
                           packet->goodbye.reason);
        return true;
    }
    if (packet->type == PACKET_MOVE)
        return take_move(client, packet);
    if (!is_logged_in(session))
        return take_before_welcome(client, packet);
    if (packet->type == PACKET_ACK)
        return take_ack(client, packet->ack.count);
    if (packet_is_numbered(packet->type))
        journal_receive(&session->journal, size);
    if (journal_owes_ack(&session->journal))
        acknowledge(client);
    lobby_take(client, packet);
    return match_take(client, packet) && downloads_take(client, packet);
}

static void take_frame(struct imperium *client, const struct frame *frame)
{
    struct packet packet;
    struct failure failure;

    if (!packet_decode(frame, &packet) || !take_packet(client, &packet, frame->size)) {
        failure_set(&failure, IMPERIUM_E_PROTOCOL, "the server sent an invalid packet of type %u",
                    frame->type);
        say_goodbye(client);
        take_last_word(client, failure.error, 0, bytes_of(failure.text));
    } else if (client->channel.stage == STAGE_OPEN) {
        buffer_consume(&client->channel.input, frame->size);
    }
}

static bool peek_frame(const struct imperium *client, struct frame *frame)
{
    return frame_parse(buffer_bytes(&client->channel.input), frame) == FRAME_WHOLE;
}

static void receive(struct imperium *client)
{
    struct failure failure;
    struct frame frame;
    size_t spent = 0;
    size_t most_events = client->events.count + EVENTS_BATCH;

    while (client->channel.stage == STAGE_OPEN && client->events.count < most_events) {
        if (peek_frame(client, &frame)) {
            client->session.silent_since = 0;
            take_frame(client, &frame);
            continue;
        }

        ssize_t size = spent < READ_BUDGET ? channel_read(&client->channel, &failure) : 0;
        if (size < 0)
            lose_connection(client, &failure);
        if (size <= 0)
            return;
        client->session.silent_since = 0;
        spent += (size_t)size;
    }
}

/* Keeping alive */

static uint64_t pulse_due(const struct imperium *client)
{
    const struct session *session = &client->session;
    uint32_t period = client->match.active ? MATCH_PULSE_MS : LOBBY_PULSE_MS;

    if (session->close_by)
        period = FASTEST_PULSE_MS; /* each asks for the Ack that closing waits for */
    return session->kept_alive_at ? session->kept_alive_at + MIN(period, session->keep_alive_ms)
                                  : 0;
}

/* Counted from a question, so that a game that was itself stalled does not blame the server. */
static uint64_t answer_due(const struct imperium *client)
{
    const struct session *session = &client->session;
    uint32_t patience = client->match.active ? MATCH_PATIENCE_MS : LOBBY_PATIENCE_MS;

    if (!session->silent_since)
        return NEVER;
    return session->silent_since + (session->resumable ? patience : FINAL_PATIENCE_MS);
}

static void keep_alive(struct imperium *client)
{
    struct session *session = &client->session;
    uint64_t now = now_ms();

    if (now >= answer_due(client)) {
        lose_connection(client,
                        &(struct failure){IMPERIUM_E_LOST, .text = "the server stopped answering"});
    } else if (now >= pulse_due(client)) {
        acknowledge(client);
        session_send(client, &(struct packet){.type = PACKET_KEEP_ALIVE});
        session->kept_alive_at = now;
        if (!session->silent_since)
            session->silent_since = now;
    }
}

void session_work(struct imperium *client)
{
    struct session *session = &client->session;

    channel_flush(&client->channel);
    if (client->behind)
        session->silent_since = 0; /* the answer may lie unread */
    else
        receive(client);
    if (session->state == SESSION_CONNECTING || session->state == SESSION_RESUMING)
        dialer_work(client);
    if (session->state == SESSION_ONLINE)
        keep_alive(client);
    if (session->state != SESSION_OVER && session->close_by)
        go_on_closing(client);
    if (has_become_writable(client)) {
        session->owes_writable = false;
        NOTIFY(client, IMPERIUM_WRITABLE);
    }
    if (client->events.starved)
        end_with(client, IMPERIUM_E_SYSTEM, 0, bytes_of("out of memory"));
    else if (backlog(client) > MOST_BACKLOG)
        end_with(client, IMPERIUM_E_PROTOCOL, 0, bytes_of("the server sends, but does not read"));
}

uint64_t session_deadline(const struct imperium *client)
{
    const struct session *session = &client->session;
    uint64_t due = session->state == SESSION_PARTING ? NEVER : client->dialer.due;
    struct frame frame;

    if (client->events.starved || has_become_writable(client) || may_part(session) ||
        (client->events.count == 0 && peek_frame(client, &frame)))
        return 0;
    if (session->state == SESSION_ONLINE)
        due = MIN(pulse_due(client), answer_due(client));
    return session->close_by ? MIN(due, session->close_by) : due;
}
