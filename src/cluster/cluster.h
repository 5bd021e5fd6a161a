/* This server as one node of several that share a lobby through Redis. See docs/cluster.md. */
#pragma once

#include "cluster/url.h"
#include "hub/hub.h"

#define SLOT_FILE "cluster.node"

struct cluster;

struct cluster_settings {
    struct redis_url url;
    char public_host[HOST_NAME_SIZE];
};

/* What must be looked up before the jail. */
struct cluster_plan {
    struct address servers[REDIS_MAX_SERVERS];
    struct in6_addr public_ip;
    uint8_t slot; /* from the last run, or NO_SLOT */
};

bool cluster_plan(struct cluster_plan *plan, const struct cluster_settings *settings,
                  const char *slot_path, struct error *error);

/* What they point to outlives the cluster, which sees any change to the login. */
struct cluster_parts {
    struct event_base *loop;
    struct hub *hub;
    struct disk *disk;
    struct sequence *sequence;
    struct bans *bans;
    const struct cluster_settings *settings;
    const struct cluster_plan *plan;
    const struct redis_login *login;
    uint16_t plain_port; /* 0 if it is off */
    uint16_t tls_port;
    struct address for_nodes;
};

/* Joins in the background. */
struct cluster *cluster_new(const struct cluster_parts *parts, struct error *error);

/* Before hub_stop(). Gives up the lease, which takes some more turns of the loop. */
void cluster_leave(struct cluster *cluster);
bool cluster_is_leaving(const struct cluster *cluster);

/* After disk_stop(). */
void cluster_free(struct cluster *cluster);
