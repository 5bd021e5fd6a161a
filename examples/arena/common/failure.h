/* The cause of a failure, in words for the person who can mend it. */
#pragma once

#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct failure {
    char text[512];
};

/* Sets the text and returns false. */
bool failed(struct failure *failure, const char *format, ...) __attribute__((format(printf, 2, 3)));
