#include "base/random.h"

#include <stdlib.h>
#include <unistd.h>

void random_fill(void *out, size_t size)
{
    if (getentropy(out, size) != 0)
        abort();
}

uint32_t random_below(uint32_t bound)
{
    uint64_t wide; /* so that the remainder has no bias worth the name */

    random_fill(&wide, sizeof wide);
    return (uint32_t)(wide % bound);
}
