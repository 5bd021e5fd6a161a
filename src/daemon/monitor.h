/*
 * The way back to the operator's files once the server is jailed. A forked process keeps the
 * privileges of the start. It can be asked for just two things: to open one of the paths that were
 * fixed before it was forked, and to remove the pid file.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"
#include "daemon/jail.h"

enum input {
    INPUT_CONFIG,
    INPUT_PASSWORD,
    INPUT_WORDS,
    INPUT_TOKEN,
    INPUT_CERTIFICATE,
    INPUT_KEY,
    INPUT_TICKET_KEY,
    INPUT_MAPS,
    INPUT_REDIS_LOGIN,
    INPUTS
};

struct monitor {
    char paths[INPUTS][PATH_MAX];
    const struct jail *jail; /* NULL until the settings have named it */
    pid_t pid;               /* 0 until it is started */
    int socket;
};

/* With no thread yet. `pid_file` may be empty. */
bool monitor_start(struct monitor *monitor, const char *pid_file, struct error *error);

/*
 * Opens a regular file for reading: directly before the start, and through the monitor after it,
 * for one thread at a time. Fails with errno set, to ENOENT only if nothing has that name.
 */
int monitor_open(const struct monitor *monitor, enum input input);

void monitor_stop(struct monitor *monitor);
