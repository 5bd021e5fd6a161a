/* Text for people. Whatever could drive a terminal, or hide text on it, is escaped on the way. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Appends `text`, which may be any bytes, as it is safe to show. False when out of memory. */
bool screen_escape(struct buffer *out, struct bytes text);

/* Each prints one line, cut at 2 KiB, and all but the first on standard error. */
void screen_print(const char *format, ...) PRINTF_LIKE(1);
void screen_complain(const char *format, ...) PRINTF_LIKE(1);
void screen_tell(const char *format, ...) PRINTF_LIKE(1);
void screen_note(const char *format, ...) PRINTF_LIKE(1); /* unless quiet */

/* A line that the next one replaces, cut to fit. It is shown only on a terminal, unless quiet. */
void screen_flash(const char *ascii);

void screen_set_quiet(bool quiet);

/* Writes out standard output. Returns the cause of its first failure so far, or 0. */
int screen_flush(void);
