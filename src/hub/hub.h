/*
 * The players' side of the server. The hub turns packets into commands for the lobby, and the
 * lobby's events into packets, seats in the relay and records on the disk.
 */
#pragma once

#include "lobby/lobby.h"
#include "net/listener.h"
#include "net/stream.h"
#include "policy/policy.h"
#include "relay/relay.h"
#include "store/sequence.h"

struct hub;

enum udp_bind {
    UDP_BIND_ADDRESS,
    UDP_BIND_FIRST
};

struct hub_settings {
    struct lobby_limits lobby;
    uint64_t login_timeout_ms;
    uint64_t idle_timeout_ms;
    uint64_t match_timeout_ms;
    enum udp_bind udp_bind;
};

/* They all outlive the hub. */
struct hub_parts {
    struct event_base *loop;
    struct net *net;
    struct relay *relay;
    struct disk *disk;
    struct sequence *sequence;
    struct policy *policy;
};

/* Starts the relay. */
struct hub *hub_new(const struct hub_parts *parts, const struct hub_settings *settings,
                    struct error *error);

/* Ends every game, closes every connection, stops the relay and hands the records to the disk. */
void hub_stop(struct hub *hub);
void hub_free(struct hub *hub);

/* A listener's on_arrival, with the hub as its context. */
void hub_accept(void *context, const struct arrival *arrival);

/* Reports */

struct hub_stats {
    uint64_t connections_opened;
    int64_t last_connected;
    uint64_t disconnects[REASON_COUNT];
    struct traffic tcp;

    uint32_t connections;
    struct lobby_counts lobby;
    struct relay_totals udp;
};

struct hub_stats hub_stats(const struct hub *hub);

struct player_info {
    uint64_t number;
    int64_t connected;
    const char *name; /* NULL before login */
    bool ready;
    bool has_game;
    struct game_info game;
};

/* Both walk as handle_next() does. */
bool hub_next_player(const struct hub *hub, uint32_t *cursor, struct player_info *info);
bool hub_next_game(const struct hub *hub, uint32_t *cursor, struct game_info *info);
