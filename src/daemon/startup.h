/* From the command line to a jailed, listening server, in the order that the steps must come. */
#pragma once

#include "daemon/process.h"
#include "daemon/server.h"

/* Starts zeroed. */
struct startup {
    struct inputs inputs;
    struct jail jail;
    struct process process;
    const char *sequence_path;
};

/* Reads and checks the settings and every file. Changes nothing. */
bool startup_read(struct startup *startup, struct server *server, struct error *error);

/* For --check, which never enters the jail, where a start reads them. */
bool startup_check_scripts(struct startup *startup, struct error *error);

bool startup_launch(struct startup *startup, struct server *server, struct error *error);
