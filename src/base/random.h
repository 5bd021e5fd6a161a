/* Unpredictable values, from OpenSSL. It cannot fail once seeded, so a failure aborts. */
#pragma once

#include "base/util.h"

void random_fill(void *out, size_t size);

/* From 0 to `bound` - 1. */
uint32_t random_below(uint32_t bound);
