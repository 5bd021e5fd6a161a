/* A player's connection: packets in and out, waiting, time-outs and the end. */
#include <inttypes.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "hub/internal.h"
#include "net/transport.h"

struct label connection_label(const struct connection *connection)
{
    const struct session *session = connection->session;
    struct address_text peer = address_format(&connection->source.peer);
    struct label label;

    if (session)
        snprintf(label.text, sizeof label.text, "player %" PRIu64 " %s from %s", connection->number,
                 text_quote(bytes_of(lobby_name_of(connection->hub->lobby, session->player))).text,
                 peer.text);
    else
        snprintf(label.text, sizeof label.text, "connection %" PRIu64 " from %s",
                 connection->number, peer.text);
    return label;
}

static void connection_free(struct connection *connection)
{
    if (connection->stream)
        stream_close(connection->stream);
    if (connection->self != NO_HANDLE)
        handle_remove(&connection->hub->connections, connection->self);
    event_discard(connection->timer);
    downloads_clear(&connection->downloads);
    free(connection);
}

void connection_drop(struct connection *connection, enum reason reason)
{
    struct session *session = connection->session;

    connection->hub->stats.disconnects[reason]++;
    log_limited(LOG_LEVEL_INFO, reason_text(reason), session ? LOG_ACTIVITY_LINES : LOG_NOISE_LINES,
                "%s disconnected: %s", connection_label(connection).text, reason_text(reason));
    connection_free(connection);
    if (session)
        session_close(session, reason);
}

/* Time-outs. The timer is set for the earliest possible one, so traffic need not touch it. */

struct deadline {
    uint64_t ms;
    enum reason reason;
};

static struct deadline next_deadline(const struct connection *connection)
{
    const struct hub_settings *settings = &connection->hub->settings;
    const struct session *session = connection->session;
    const struct match *match = session ? session->match : NULL;
    uint64_t heard = match ? match_heard_ms(session) : connection->heard_ms;

    if (stream_is_paused(connection->stream))
        heard = clock_ms(); /* it is we who are not listening */

    struct deadline idle = {heard + settings->idle_timeout_ms, REASON_IDLE_TIMEOUT};
    struct deadline other = idle;
    if (!session)
        other = (struct deadline){connection->opened_ms + settings->login_timeout_ms,
                                  REASON_LOGIN_TIMEOUT};
    else if (match && match->action_ms != 0)
        other = (struct deadline){MAX(heard, match->action_ms) + settings->match_timeout_ms,
                                  REASON_MATCH_TIMEOUT};
    return other.ms <= idle.ms ? other : idle;
}

void connection_watch(struct connection *connection)
{
    uint64_t deadline = next_deadline(connection).ms;

    timer_at(connection->timer, MIN(deadline, connection->retry_ms));
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct connection *connection = argument;
    struct deadline deadline = next_deadline(connection);
    uint64_t now = clock_ms();

    if (now >= deadline.ms) {
        connection_drop(connection, deadline.reason);
        return;
    }
    if (now >= connection->retry_ms) {
        connection->retry_ms = NEVER;
        connection_wake(connection);
    }
    connection_watch(connection);
}

/* Waiting */

void connection_wake(struct connection *connection)
{
    if (!stream_is_paused(connection->stream) || connection->retry_ms != NEVER)
        return;
    connection->heard_ms = clock_ms();
    stream_resume(connection->stream);
}

enum outcome connection_retry_in(struct connection *connection, uint64_t delay_ms)
{
    connection->retry_ms = clock_ms() + delay_ms;
    connection_watch(connection);
    return WAITING;
}

enum outcome connection_slow_down(struct connection *connection, enum limit limit,
                                  uint64_t delay_ms)
{
    /* Nobody is left to answer, and a long queue of requests would keep the name taken. */
    if (stream_is_deaf(connection->stream))
        return HANDLED;
    hub_count_limit(connection->hub, limit);
    log_noise(LOG_LEVEL_INFO, "requests slowed", "%s is slowed by the limit on %s",
              connection_label(connection).text, limit_label(limit));
    return connection_retry_in(connection, delay_ms);
}

/* Output */

/* The match's own count, if there is a match. */
static struct traffic *match_traffic(const struct connection *connection)
{
    const struct session *session = connection->session;

    return session && session->match ? &session->match->record.tcp[session->side] : NULL;
}

static void count_sent(struct connection *connection, size_t size)
{
    struct traffic *in_match = match_traffic(connection);
    uint64_t now = clock_ms();

    flow_count(&connection->hub->stats.tcp.sent, size, now);
    if (in_match)
        flow_count(&in_match->sent, size, now);
}

void connection_send(struct connection *connection, const struct packet *packet)
{
    size_t size = packet_size(packet);
    uint8_t *room = stream_reserve(connection->stream, size);

    if (!room)
        return;
    packet_encode(packet, room);
    stream_commit(connection->stream, size);
    count_sent(connection, size);
}

void connection_reply(struct connection *connection, enum packet_type type)
{
    connection_send(connection, &(struct packet){.type = type});
}

void connection_continue_downloads(struct connection *connection)
{
    size_t size = downloads_continue(&connection->downloads, connection->stream);

    if (size > 0)
        count_sent(connection, size);
}

static void on_sent(void *owner)
{
    struct connection *connection = owner;

    if (connection->session)
        session_on_sent(connection->session);
    connection_continue_downloads(connection);
    connection_wake(connection);
}

/* Input */

static void count_received(struct connection *connection, size_t size)
{
    struct traffic *in_match = match_traffic(connection);

    flow_count(&connection->hub->stats.tcp.received, size, connection->heard_ms);
    if (in_match)
        flow_count(&in_match->received, size, connection->heard_ms);
}

static size_t take_frame(struct connection *connection, const struct frame *frame)
{
    struct hub *hub = connection->hub;
    handle self = connection->self;
    struct packet packet = {.type = frame->type};

    if (request_is_known(frame->type) && !packet_decode(frame, &packet)) {
        connection_drop(connection, REASON_SHORT_PACKET);
        return 0;
    }
    if (request_handle(connection, &packet) == WAITING) {
        stream_pause(connection->stream);
        return 0;
    }
    if (handle_get(&hub->connections, self))
        count_received(connection, frame->size);
    hub_dispatch(hub);
    return frame->size;
}

static size_t on_input(void *owner, struct bytes input)
{
    struct connection *connection = owner;
    struct frame frame;
    enum frame_state state = frame_parse(input, &frame);

    connection->heard_ms = clock_ms();
    if (state == FRAME_NO_HEADER)
        return 0;

    /* The header is enough to turn away a stranger, who may never send as much as it announces. */
    if (frame.type > PACKET_LAST_OF_PROTOCOL_0)
        connection_drop(connection, REASON_UNKNOWN_PACKET);
    else if (!connection->session && !request_is_open_to_all(frame.type))
        connection_drop(connection, REASON_NOT_LOGGED_IN);
    else if (state == FRAME_WHOLE)
        return take_frame(connection, &frame);
    return 0;
}

static void on_end(void *connection, enum reason reason)
{
    connection_drop(connection, reason);
}

void connection_open(struct hub *hub, int fd, SSL *tls, const struct source *source)
{
    static const struct stream_handlers handlers = {on_input, on_sent, on_end};
    struct connection *connection = malloc(sizeof *connection);
    struct moment now = clock_now();

    if (!connection) {
        origin_release(source->origin);
        transport_close((struct transport){fd, tls});
        return;
    }
    *connection = (struct connection){
        .hub = hub,
        .self = handle_add(&hub->connections, connection),
        .number = ++hub->stats.connections_opened,
        .stream = stream_new(hub->parts.net, fd, &handlers, connection),
        .source = *source,
        .timer = evtimer_new(hub->parts.loop, on_timer, connection),
        .opened_ms = now.ms,
        .heard_ms = now.ms,
        .retry_ms = NEVER,
    };
    hub->stats.last_connected = now.unix_time;
    if (connection->stream) {
        stream_use_tls(connection->stream, tls);
        stream_on_release(connection->stream, origin_release, source->origin);
    } else {
        SSL_free(tls);
        origin_release(source->origin);
    }
    if (connection->self == NO_HANDLE || !connection->stream || !connection->timer) {
        connection_drop(connection, REASON_NO_MEMORY);
        return;
    }
    log_debug("%s opened", connection_label(connection).text);
    connection_watch(connection);
}
