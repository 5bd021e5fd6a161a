/* Invite codes: eight symbols that are hard to mishear or misread, about 33 bits in all. */
#pragma once

#include "base/util.h"

#define NO_INVITE ((uint64_t)0)

struct invite_text {
    char text[sizeof "XXXX-XXXX"];
};

/* An invite, from any random number. */
uint64_t invite_from(uint64_t random);

struct invite_text invite_format(uint64_t invite);

/* Forgives letter case, spaces, dashes and look-alikes. NO_INVITE if it is no code. */
uint64_t invite_parse(struct bytes text);
