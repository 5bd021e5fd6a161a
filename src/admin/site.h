/* What the HTTP port serves. Anybody who reaches the port may read it, so it shows no address. */
#pragma once

#include <stdio.h>

#include "hub/hub.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct site;

struct route {
    const char *path;
    const char *content_type;

    /* Writes a body of bounded size. Returns a status such as "200 OK", or NULL without memory. */
    const char *(*write)(const struct site *site, FILE *body);
};

struct site *site_new(struct event_base *loop, const struct hub *hub);
void site_free(struct site *site);

/* NULL if there is nothing at `path`. */
const struct route *site_route(struct bytes path);

/* A Content-Security-Policy that allows the status page's own script and style, and no others. */
const char *site_policy(const struct site *site);
