/* The cause of a failure, in words for the person who can mend it. */
#pragma once

#include "base/util.h"

struct error {
    char text[1024];
};

/* Sets the text and returns false, so that a function can end with `return fail(...)`. */
bool fail(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* The same, followed by errno's text. */
bool fail_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
