/* libevent timers, set in the units of clock.h. */
#pragma once

#include <event2/event.h>

#include "base/clock.h"

static inline void timer_after(struct event *timer, uint64_t delay_ms)
{
    struct timeval delay = timeval_of_ms(delay_ms);

    event_add(timer, &delay);
}

/* Replaces the timer's deadline. NEVER stops it. */
static inline void timer_at(struct event *timer, uint64_t deadline_ms)
{
    uint64_t now = clock_ms();

    if (deadline_ms == NEVER)
        event_del(timer);
    else
        timer_after(timer, deadline_ms > now ? deadline_ms - now : 0);
}

/* Like free(), and unlike event_free(), accepts NULL. */
static inline void event_discard(struct event *event)
{
    if (event)
        event_free(event);
}
