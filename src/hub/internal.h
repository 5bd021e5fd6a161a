/* What the hub's own files share. */
#pragma once

#include "hub/hub.h"
#include "policy/origins.h"
#include "resources/downloads.h"
#include "store/record.h"
#include "wire/packet.h"

/* With this much output waiting, the opponent's Data waits. */
#define CONGESTED_BYTES (256 * KIB)

/* With this much, the player's own requests wait too. */
#define FLOODED_BYTES (2 * CONGESTED_BYTES)

struct hub {
    struct hub_parts parts;
    struct hub_settings settings;
    struct lobby *lobby;
    struct handle_table connections;
    struct handle_table sessions;
    struct handle_table matches;
    struct event *lobby_timer;
    uint64_t lobby_timer_ms;
    struct event *drain_timer;
    struct origins origins;
    SSL_CTX *tls;
    struct hub_stats stats;
};

/* Where a connection comes from. */
struct source {
    struct address peer;
    enum door door;
    struct origin *origin; /* NULL if the real address is unknown: no limit by address applies */
};

/* A player's TCP connection, from before the login. */
struct connection {
    struct hub *hub;
    handle self;
    uint64_t number;
    struct stream *stream;
    struct session *session; /* NULL before login */
    struct source source;
    struct event *timer;
    uint64_t opened_ms;
    uint64_t heard_ms;
    uint64_t retry_ms; /* when to try a waiting packet again, or NEVER */
    struct rate request_rate;
    struct rate download_rate;
    struct downloads downloads;
};

/* A logged-in player. The lobby knows it by `self`. */
struct session {
    struct hub *hub;
    handle self;
    player_id player;
    struct connection *connection;
    struct match *match;
    enum side side;
};

/* A game from when it gets its seats until its record is made. The relay knows it by `self`. */
struct match {
    struct hub *hub;
    handle self;
    struct session *sessions[SIDES]; /* NULL once gone */
    struct table *table;
    uint64_t action_ms; /* when StartAction went out; 0 before that */
    struct record record;
};

/* What became of a packet. */
enum outcome {
    HANDLED, /* the connection may be gone */
    WAITING, /* try it again after connection_wake() */
};

/* hub.c: sets the lobby's time for a command, and afterwards acts on the events. */
struct lobby *hub_lobby(struct hub *hub);
void hub_dispatch(struct hub *hub);

/* operator.c */
void hub_end_if_drained(struct hub *hub);
void hub_on_drained(int fd, short what, void *argument);

/* entrance.c */
void origin_release(void *origin); /* which may be NULL */

/* connection.c */

/* Takes the socket, `tls` (which may be NULL) and the source's place among its address's
 * connections. */
void connection_open(struct hub *hub, int fd, SSL *tls, const struct source *source);
void connection_send(struct connection *connection, const struct packet *packet);
void connection_reply(struct connection *connection, enum packet_type type);
void connection_continue_downloads(struct connection *connection);
void connection_wake(struct connection *connection);
enum outcome connection_retry_in(struct connection *connection, uint64_t delay_ms);

/* Holds the packet back because of a limit. */
enum outcome connection_slow_down(struct connection *connection, enum limit limit,
                                  uint64_t delay_ms);

/* Sets the timer again, for when a time-out may have come nearer. */
void connection_watch(struct connection *connection);

/* Frees the connection, logs its player out and dispatches the events. */
void connection_drop(struct connection *connection, enum reason reason);

struct label {
    char text[420];
};

/* Who this is, for the log. */
struct label connection_label(const struct connection *connection);

/* requests.c. The caller dispatches the lobby's events afterwards. */
bool request_is_known(enum packet_type type);
bool request_is_open_to_all(enum packet_type type);
enum outcome request_handle(struct connection *connection, const struct packet *packet);

/* login.c */
enum outcome login_request(struct connection *connection, const struct packet *packet);

/* session.c */
enum lobby_result session_open(struct connection *connection, struct bytes name);
void session_close(struct session *session, enum reason reason);
void session_send(struct session *session, const struct packet *packet);
bool session_is_congested(const struct session *session);
void session_on_sent(struct session *session);

/* NULL outside a match. */
struct session *session_opponent(const struct session *session);

/* match.c: one function for each of the lobby's events about a match. */
void match_open_seats(struct hub *hub, const struct lobby_event *event);
void match_begin(struct hub *hub, const struct lobby_event *event);
void match_start_action(struct hub *hub, const struct lobby_event *event);
void match_end(struct hub *hub, const struct lobby_event *event);
struct relay_handlers match_relay_handlers(struct hub *hub);

/* When the player was last heard, on TCP or UDP. */
uint64_t match_heard_ms(const struct session *session);
