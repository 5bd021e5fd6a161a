/* What the operator can read. */
#include "hub/internal.h"

struct hub_stats hub_stats(const struct hub *hub)
{
    struct hub_stats stats = hub->stats;

    stats.connections = hub->connections.count;
    stats.lobby = lobby_counts(hub->lobby);
    stats.udp = relay_totals(hub->parts.relay);
    stats.limits_hit[LIMIT_DATAGRAMS] = stats.udp.drops[DROP_TOO_MANY];
    stats.limits_hit[LIMIT_UDP_BYTES] = stats.udp.drops[DROP_TOO_MANY_BYTES];
    stats.draining = hub->parts.policy->draining;
    return stats;
}

void hub_count_limit(struct hub *hub, enum limit limit)
{
    hub->stats.limits_hit[limit]++;
}

bool hub_next_player(const struct hub *hub, uint32_t *cursor, struct player_info *info)
{
    const struct connection *connection = handle_next(&hub->connections, cursor);

    if (!connection)
        return false;
    *info = (struct player_info){.number = connection->number,
                                 .peer = connection->source.peer,
                                 .door = connection->source.door,
                                 .connected = clock_unix_time_of(connection->opened_ms)};

    const struct session *session = connection->session;
    if (session) {
        info->name = lobby_name_of(hub->lobby, session->player);
        info->has_game = lobby_game_of(hub->lobby, session->player, &info->game);
        info->ready = session->match && info->game.players[session->side].ready;
    }
    return true;
}

bool hub_next_game(const struct hub *hub, uint32_t *cursor, struct game_info *info)
{
    return lobby_next_game(hub->lobby, cursor, info);
}
