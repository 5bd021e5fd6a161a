#include "admin/nodes.h"

struct cluster_totals nodes_total(const struct hub *hub)
{
    const struct cluster_view *view = hub_cluster(hub);
    struct cluster_totals totals = {.exists = view != NULL, .degraded = view && view->degraded};

    for (size_t slot = 0; view && slot < CLUSTER_SLOTS; slot++) {
        if (!view->nodes[slot].alive)
            continue;
        totals.nodes++;
        totals.players += view->nodes[slot].report.players;
    }
    return totals;
}

static json_t *describe(const struct cluster_view *view, uint8_t slot, bool with_address)
{
    const struct node *node = &view->nodes[slot];
    json_t *report =
        json_pack("{s:i, s:s, s:i, s:b, s:I, s:I, s:b}", "slot", slot, "host", node->host, "port",
                  node->report.plain_port ? node->report.plain_port : node->report.tls_port, "self",
                  slot == view->self, "players", (json_int_t)node->report.players, "games",
                  (json_int_t)node->report.games, "draining", node->report.draining);

    if (with_address)
        json_object_set_new(report, "address", json_string(ip_format(&node->report.ip).text));
    return report;
}

json_t *nodes_list(const struct hub *hub, bool with_addresses)
{
    const struct cluster_view *view = hub_cluster(hub);
    json_t *list = json_array();

    for (uint8_t slot = 0; view && slot < CLUSTER_SLOTS; slot++)
        if (view->nodes[slot].alive)
            json_array_append_new(list, describe(view, slot, with_addresses));
    return list;
}
