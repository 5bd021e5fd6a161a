/* The other nodes, as their heartbeats show them. */
#include "base/log.h"
#include "base/text.h"
#include "cluster/internal.h"

void peers_forget(struct cluster *cluster, uint8_t slot, const char *cause)
{
    struct node *node = &cluster->view.nodes[slot];

    log_info("node %u, %s, is gone: %s", slot, text_quote(bytes_of(node->host)).text, cause);
    node->alive = false;
    hub_forget_node(cluster->parts.hub, slot);
}

void peers_on_heartbeat(struct cluster *cluster, const struct bulletin *bulletin)
{
    struct node *node = &cluster->view.nodes[bulletin->slot];
    struct peer *peer = &cluster->peers[bulletin->slot];
    uint64_t now = clock_ms();

    if (node->alive && peer->incarnation != bulletin->incarnation)
        peers_forget(cluster, bulletin->slot, "it has started again");
    if (!node->alive) {
        log_info("node %u, %s, is here", bulletin->slot, text_quote(bulletin->heartbeat.host).text);
        cluster->wants_offers = true;
    }
    *peer = (struct peer){bulletin->incarnation, now};
    *node = (struct node){.alive = true,
                          .report = bulletin->heartbeat.report,
                          .clock_offset_ms = bulletin->heartbeat.clock_ms - now};
    bytes_to_string(bulletin->heartbeat.host, node->host, sizeof node->host);
    cluster->owes_offers |= bulletin->heartbeat.wants_offers != 0;

    /* So every node's games.seq remembers how far any has got, whatever becomes of Redis. */
    sequence_skip_to(cluster->parts.sequence, bulletin->heartbeat.next_game_id);
    hub_count_players_elsewhere(cluster->parts.hub);
}

void peers_expire(struct cluster *cluster)
{
    for (size_t slot = 0; slot < CLUSTER_SLOTS; slot++)
        if (slot != cluster->view.self && cluster->view.nodes[slot].alive &&
            clock_ms() >= cluster->peers[slot].heard_ms + LEASE_MS)
            peers_forget(cluster, (uint8_t)slot, "its heartbeat has stopped");
}
