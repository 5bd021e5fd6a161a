/* Ctrl-C and its like: the first lets the player log out, and a second ends the program at once. */
#pragma once

#include <poll.h>

#include "base/util.h"

void signals_catch(void);
bool signals_came(void);

/* As poll(). A signal ends the wait, even one that came since the last wait. */
void signals_wait(struct pollfd *watches, size_t count, int32_t timeout_ms);

/* Dies of the signal that came, if any, so that a calling script stops too. */
void signals_pass_on(void);
