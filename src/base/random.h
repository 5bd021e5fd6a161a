/* Unpredictable values, up to 256 bytes at a time, from the kernel: that takes no memory. */
#pragma once

#include "base/util.h"

void random_fill(void *out, size_t size);

/* From 0 to `bound` - 1. */
uint32_t random_below(uint32_t bound);
