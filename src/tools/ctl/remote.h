/* Running one command on the server. */
#pragma once

#include <jansson.h>

#include "tools/ctl/target.h"

/* A failure in the form that the server gives its own, so that all outcomes are shown alike. */
json_t *remote_failure(const char *code, const struct error *error);

/*
 * Sends `words`, a command and its arguments ending with NULL, and returns the reply or a failure.
 * The token goes along only if the server asks for it, or tells more in return.
 */
json_t *remote_run(const struct target *target, char *const *words, uint64_t timeout_ms);

/* Whether `reply` is a failure with that code. */
bool remote_failed_with(const json_t *reply, const char *code);
