/* Telling systemd how the server is doing. Without NOTIFY_SOCKET these do nothing. */
#pragma once

#include "base/util.h"

struct notify {
    int socket;
    uint64_t watchdog_ms; /* how often to send WATCHDOG=1; 0 for never */
};

/* Before the jail, where the socket's path cannot be reached. */
void notify_open(struct notify *notify);
void notify_send(const struct notify *notify, const char *state);

/* The last word: a reload that ends afterwards cannot report READY. */
void notify_stopping(struct notify *notify);
