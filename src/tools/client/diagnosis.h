/* What a failure most likely means, and the exit status that it earns. */
#pragma once

#include "client/imperium.h"
#include "tools/client/commands.h"

/* The steps of logging in, in their order. */
enum step {
    STEP_ADDRESS,
    STEP_TCP,
    STEP_CERTIFICATE,
    STEP_LOGIN
};

struct diagnosis {
    enum step step;
    enum status status;
    const char *advice; /* NULL if the event's text says it all */
};

/* For an IMPERIUM_CLOSED that came in place of IMPERIUM_CONNECTED. */
struct diagnosis diagnosis_of_login(const struct imperium_event *closed);

/* The same for the second player of `doctor`, once the first is in. NULL if there is no advice. */
const char *diagnosis_of_second_login(const struct imperium_event *closed);

/* For a request or a download that failed. */
enum status diagnosis_of_request(const struct imperium_event *event);

/* The event's own words, or else its error's. */
const char *diagnosis_text(const struct imperium_event *event);
