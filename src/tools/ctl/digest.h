/* Replies are made for programs. This rewords the well-known ones for people. */
#pragma once

#include <jansson.h>

/* Changes `reply` in place. Members that it does not know are kept, after those that it does. */
void digest_reply(json_t *reply);
