/*
 * What a player and the referee say to each other: a byte for the type, then varints. Moves are
 * datagrams, and so are the referee's updates, which are packets of replica/ with no type before
 * them. Everything else is a reliable message.
 */
#pragma once

#include <imperium.h>

#include "common/objects.h"

enum {
    ARENA_VERSION = 1,
    MAX_STEPS = 2 * TICKS_PER_SECOND, /* that a player may be ahead of the referee */
    CHAT_SIZE = 512,
};

enum message_type {
    MESSAGE_REGISTER,
    MESSAGE_ACCEPT,
    MESSAGE_MOVE,
    MESSAGE_SHOOT,
    MESSAGE_CHAT,
    MESSAGE_LEAVE, /* from the referee, it turns the player away */
};

/* Every step that the referee has yet to confirm, so that a lost move costs nothing. */
struct move {
    struct replica_ack ack;
    uint32_t sequence;
    int32_t heading;
    uint32_t steps_before; /* the first of these */
    uint32_t count;
    struct point steps[MAX_STEPS];
};

struct message {
    enum message_type type;
    union {
        uint32_t version; /* to register */
        struct {
            char world[TITLE_SIZE];
            struct replica_ref self;
            struct spawn spawn;
            int32_t health;
        } accept;
        struct move move;
        int32_t heading;      /* of a shot */
        char text[CHAT_SIZE]; /* chat, or the reason for leaving; printable once decoded */
    };
};

bool message_decode(const uint8_t *bytes, size_t size, struct message *message);

/* Returns an imperium_error. */
int32_t message_send(struct imperium *client, const struct message *message);
int32_t message_send_text(struct imperium *client, enum message_type type, const char *text);
