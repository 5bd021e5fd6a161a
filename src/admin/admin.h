/* The management port: one command a line, one line of JSON in reply. See docs/management.md. */
#pragma once

#include "hub/hub.h"

struct admin;

struct admin *admin_new(struct net *net, struct hub *hub, struct error *error);

/* Closes every connection. */
void admin_free(struct admin *admin);

/* A listener's on_arrival, with the admin as its context. */
void admin_accept(void *context, const struct arrival *arrival);
