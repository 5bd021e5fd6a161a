/* A download's progress bar. */
#pragma once

#include "base/util.h"

/* Starts zeroed. */
struct progress {
    uint64_t began_ms;
    uint64_t drawn_ms;
};

void progress_draw(struct progress *progress, uint64_t done, uint64_t total);

struct size_text {
    char text[32];
};

/* "512 bytes", "1.5 MiB" */
struct size_text progress_size(uint64_t bytes);
