/* What the management port's own files share. */
#pragma once

#include <jansson.h>

#include "admin/admin.h"

struct manager;

struct admin {
    struct net *net;
    struct hub *hub;
    struct handle_table managers;
    int64_t started;
    uint64_t managers_opened;
    int64_t last_connected;
};

/* A reply that is too long to make in one turn of the loop: {"KEY": [ITEM, ...]}. */
struct listing {
    const char *key;
    json_t *(*next)(const struct manager *manager, uint32_t *cursor); /* NULL after the last item */
};

/* A connection to the management port. */
struct manager {
    struct admin *admin;
    handle self;
    struct stream *stream;
    const struct listing *listing; /* being written */
    uint32_t cursor;
    bool listed_any;
};

/* manager.c: each command ends with exactly one of these. */
void manager_reply(struct manager *manager, json_t *reply); /* takes the reference */
void manager_refuse(struct manager *manager, const char *format, ...) PRINTF_LIKE(2);
void manager_list(struct manager *manager, const struct listing *listing);
void manager_close(struct manager *manager);

/* commands.c */
void command_run(struct manager *manager, struct bytes line);

/* reports.c */
json_t *report_status(const struct admin *admin);
extern const struct listing games_listing;
extern const struct listing players_listing;
