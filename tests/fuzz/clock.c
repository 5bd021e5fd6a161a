#include "clock.h"

#include <dlfcn.h>
#include <time.h>

static uint64_t skipped_ms;

void clock_skip(uint64_t ms)
{
    skipped_ms += ms;
}

/* Takes the place of the C library's. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    static int (*real)(clockid_t, struct timespec *);

    if (!real)
        *(void **)&real = dlsym(RTLD_NEXT, "clock_gettime");

    int result = real(clock, now);
    if (result == 0 && clock == CLOCK_MONOTONIC) {
        long ns = now->tv_nsec + (long)(skipped_ms % 1000) * 1000000;

        now->tv_sec += (time_t)(skipped_ms / 1000) + ns / 1000000000;
        now->tv_nsec = ns % 1000000000;
    }
    return result;
}
