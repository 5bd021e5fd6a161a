/* The ticket command, which needs the server's key but not the server. */
#pragma once

#include <jansson.h>

#include "tools/ctl/arguments.h"

/* Returns a reply with the ticket and its claims, or a failure. */
json_t *mint_run(const struct arguments *arguments);
