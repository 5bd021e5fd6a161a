#include "base/random.h"

#include <openssl/rand.h>
#include <stdlib.h>

void random_fill(void *out, size_t size)
{
    if (RAND_bytes(out, (int)size) != 1)
        abort();
}

uint32_t random_below(uint32_t bound)
{
    uint64_t wide; /* so that the remainder has no bias worth the name */

    random_fill(&wide, sizeof wide);
    return (uint32_t)(wide % bound);
}
