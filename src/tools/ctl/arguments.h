/* The command line of imperium-ctl. */
#pragma once

#include <stdio.h>

#include "tools/ctl/target.h"

/* As they were given; NULL if not. */
struct ticket_flags {
    const char *key_file;
    const char *lifetime;
    const char *rating;
};

/* Starts zeroed. */
struct arguments {
    struct target_flags target;
    struct ticket_flags ticket;
    uint64_t timeout_ms;
    bool json;
    bool help;
    bool version;
    char **words; /* the command and its arguments, ending with NULL */
};

/* Reads the options up to the command, and leaves what follows alone. */
bool arguments_parse_front(struct arguments *arguments, int argc, char **argv, struct error *error);

/* Reads all options, wherever they stand before a "--". Reorders `argv`. */
bool arguments_parse_all(struct arguments *arguments, int argc, char **argv, struct error *error);

void arguments_print_help(FILE *out);
