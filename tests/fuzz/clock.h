/* A monotonic clock that can be put forward, so that a target need not wait for a time-out. */
#pragma once

#include <stdint.h>

/* For the whole process, shared libraries included. */
void clock_skip(uint64_t ms);
