#include "base/reason.h"

static const struct {
    const char *label;
    const char *text;
} reasons[REASON_COUNT] = {
    [REASON_LEFT] = {"left", "the player left"},
    [REASON_CLOSED] = {"closed", "closed by the client"},
    [REASON_RESET] = {"reset", "connection reset"},
    [REASON_STALLED] = {"stalled", "stall time-out: not reading its output"},
    [REASON_LOGIN_TIMEOUT] = {"login_timeout", "login time-out"},
    [REASON_IDLE_TIMEOUT] = {"idle_timeout", "idle time-out"},
    [REASON_MATCH_TIMEOUT] = {"match_timeout", "match time-out: silent during play"},
    [REASON_UNKNOWN_PACKET] = {"unknown_packet", "unknown packet type"},
    [REASON_SHORT_PACKET] = {"short_packet", "packet too short for its fields"},
    [REASON_NOT_LOGGED_IN] = {"not_logged_in", "request before login"},
    [REASON_NO_MEMORY] = {"no_memory", "the server is out of memory"},
    [REASON_SHUTDOWN] = {"shutdown", "the server is stopping"},
};

const char *reason_label(enum reason reason)
{
    return reasons[reason].label;
}

const char *reason_text(enum reason reason)
{
    return reasons[reason].text;
}
