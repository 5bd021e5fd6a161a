/* SipHash-2-4, for tables whose keys clients choose: without its key they force no collision. */
#pragma once

#include "base/util.h"

struct siphash_key {
    uint64_t words[2];
};

uint64_t siphash(const struct siphash_key *key, const void *data, size_t size);
