/* The server's parts, wired together. */
#pragma once

#include "admin/admin.h"
#include "daemon/settings.h"

enum port {
    PORT_PLAYERS,
    PORT_MANAGEMENT,
    PORTS
};

/* Starts zeroed. */
struct server {
    struct settings settings;
    struct policy policy;
    struct listener *listeners[PORTS];
    struct hub_parts parts;
    struct hub *hub;
    struct admin *admin;
    struct event *signals[3];
    struct event *housekeeping;
    struct relay_totals reported; /* as of the last summary in the log */
};

/* Takes the ports: the one step that may need privileges. */
bool server_bind(struct server *server, struct error *error);

/* In the working directory. Starts the threads, and listens. */
bool server_start(struct server *server, const char *sequence_path, struct error *error);

/* Serves until told to stop. */
void server_run(struct server *server);

/* Ends every game and frees everything, however far the start got. */
void server_stop(struct server *server);
