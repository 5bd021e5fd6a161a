/* The commands of imperium-client. main.c has their table. */
#pragma once

#include "tools/client/arguments.h"

/* Exit statuses. Scripts depend on them. */
enum status {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_UNREACHABLE,
    STATUS_LOGIN_REFUSED,
    STATUS_NOT_FOUND,
    STATUS_BROKEN_OFF
};

/* Each has told the user why, if it fails. */
enum status play_run(const struct arguments *arguments);
enum status list_run(const struct arguments *arguments);
enum status get_run(const struct arguments *arguments);
enum status doctor_run(const struct arguments *arguments);
enum status replay_run(const struct arguments *arguments);

struct playback;

/* As play_run(), with a replay in place of standard input. */
enum status play_back(const struct arguments *arguments, struct playback *playback);
