/* One side of a replay, sent into a live match at its original pace. */
#pragma once

#include "client/imperium.h"
#include "replay/reader.h"

struct playback {
    struct replay_reader *reader;
    uint8_t side;
    struct entry next;
    uint64_t unsent; /* entries of that side */
    bool is_over;

    /* The live match */
    bool is_playing;
    bool is_ready;
    bool has_started;
    bool queue_is_full;
    uint64_t anchor_us;   /* the moment on our clock that stands for... */
    uint64_t anchored_us; /* ...this time in the replay */
    uint64_t datagram_ms; /* when the latest was sent */
};

/* Checks the whole file, and warns of what it lacks. Call playback_close() even after a failure. */
bool playback_open(struct playback *playback, const char *path, uint8_t side, struct error *error);
void playback_close(struct playback *playback);

void playback_on_event(struct playback *playback, const struct imperium_event *event);

/* Sends some of what is due. */
bool playback_send(struct playback *playback, struct imperium *client, struct error *error);

/* In ms, until more is due; -1 if that depends on an event. */
int32_t playback_timeout(const struct playback *playback);
