/* A command's words, as the line that the management port takes. */
#pragma once

#include "base/error.h"

enum {
    REQUEST_MAX_LINE = 4096 /* the server's limit */
};

struct request {
    char line[REQUEST_MAX_LINE + sizeof "\n"];
    bool gains_from_token; /* it works without, but then tells less */
};

/* `words` are a command and its arguments, ending with NULL. */
bool request_compose(struct request *request, char *const *words, struct error *error);
