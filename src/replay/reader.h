/* Reading a replay, an entry at a time. These calls block. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "replay/format.h"

struct replay_reader {
    const char *path;
    FILE *file;
    uint64_t offset; /* of the next entry */
    struct match_summary match;
    bool has_ended; /* the match's end has been read, so the file was not cut short */
    uint8_t opening[ENTRY_MAX_PAYLOAD + ENTRY_CHECK_SIZE];
    uint8_t latest[ENTRY_MAX_PAYLOAD + ENTRY_CHECK_SIZE];
};

enum reading {
    READ_ENTRY,
    READ_ALL, /* that is whole */
    READ_FAILED
};

/* Reads up to the end of the first entry, into `match`. `path` outlives the reader. */
struct replay_reader *replay_reader_open(const char *path, struct error *error);

/* The entry lasts until the next call. */
enum reading replay_reader_next(struct replay_reader *reader, struct entry *entry,
                                struct error *error);

/* Goes back to the second entry. */
bool replay_reader_rewind(struct replay_reader *reader, struct error *error);
void replay_reader_free(struct replay_reader *reader);
