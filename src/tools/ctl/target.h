/* Which server to ask, and where its token lies. */
#pragma once

#include "base/address.h"
#include "daemon/settings.h"

enum {
    TARGET_PATH_SIZE = 2 * SETTING_TEXT_SIZE
};

/* What the command line gave; NULL or 0 for what it did not. */
struct target_flags {
    const char *config;
    const char *working_dir;
    const char *token_file;
    const char *host;
    uint16_t port;
};

struct target {
    char host[SETTING_TEXT_SIZE];
    uint16_t port;
    char token_file[TARGET_PATH_SIZE]; /* empty if nothing says where it is */
    bool token_file_was_named;
};

struct token {
    char text[1024];
};

/*
 * Flags win over the configuration file. The installed one is read only if no flag points to
 * another server, so that the installed server's token never goes to a stranger.
 */
bool target_find(struct target *target, const struct target_flags *flags, struct error *error);

/* The file that the configuration names as its ticket-key. */
bool target_find_ticket_key(char path[static TARGET_PATH_SIZE], const struct target_flags *flags,
                            struct error *error);

/* The caller wipes `token` after use. */
bool target_read_token(const struct target *target, struct token *token, struct error *error);
