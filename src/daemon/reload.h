/* Putting the operator's files into force, with no game disturbed. */
#pragma once

#include "daemon/server.h"

/* Takes every part that has loaded, but for the settings. */
void reload_adopt(struct server *server, struct inputs *inputs);

/* Runs the scripts that were read. If that fails, their part becomes invalid. */
void reload_adopt_scripts(struct server *server, struct inputs *inputs);

/* Reads the files off the loop. `manager` gets the report; it is NO_HANDLE for a signal. */
void reload_start(void *context, handle manager);
