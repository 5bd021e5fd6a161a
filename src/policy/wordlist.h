/* Words that may not appear in a name, in any letter case. */
#pragma once

#include "base/textfile.h"

enum {
    WORDLIST_MAX_WORDS = 100000
};

struct wordlist;

/* Loads the Unicode case tables, which a jail lacks. Without them only ASCII has cases. */
void wordlist_prepare(void);

/* One word or phrase a line. */
struct wordlist *wordlist_load(struct textfile *file, const char *name, struct error *error);
void wordlist_free(struct wordlist *list);

/* Looks at the first 256 characters. NULL is the empty list. */
bool wordlist_matches(const struct wordlist *list, struct bytes text);
