#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

bool fail(struct error *error, const char *format, ...)
{
    struct error wider; /* an argument may be the earlier text */
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(wider.text, sizeof wider.text, format, arguments);
    va_end(arguments);
    *error = wider;
    return false;
}

bool fail_errno(struct error *error, const char *format, ...)
{
    int cause = errno;
    struct error what;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(what.text, sizeof what.text, format, arguments);
    va_end(arguments);
    fail(error, "%s: %s", what.text, strerror(cause));
    errno = cause;
    return false;
}
