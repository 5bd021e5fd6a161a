/* The files that the operator writes for the server. */
#pragma once

#include "daemon/jail.h"

/* Before the jail is entered. */
bool inputs_load(struct policy *policy, const struct settings *settings, const struct jail *jail,
                 struct error *error);
