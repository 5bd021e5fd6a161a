/* The cluster, as this node sees it. */
#pragma once

#include <jansson.h>

#include "hub/hub.h"

/* All zero on a single node. */
struct cluster_totals {
    bool exists;
    bool degraded;
    uint32_t nodes;
    uint32_t players;
};

struct cluster_totals nodes_total(const struct hub *hub);

/* An array of the living nodes, by slot. It is empty on a single node. */
json_t *nodes_list(const struct hub *hub, bool with_addresses);
