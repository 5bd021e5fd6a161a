/* What to say of an option that getopt_long() has turned down. */
#pragma once

#include <getopt.h>

#include "base/error.h"

/* `code` is the '?' or ':' that it has just returned. Returns false, as fail() does. */
bool bad_option(const struct option *options, int code, char *const *argv, struct error *error);
