/* The configuration file: INI, whose keys are the long options. */
#pragma once

#include "daemon/options.h"

/* Reads `fd`, and closes it. Stops at the first error, which names the file and the line. */
bool config_file_apply(int fd, const char *name, struct settings *settings, struct error *error);
