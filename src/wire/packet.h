/* TCP packets to and from their bytes. See docs/protocol.md. */
#pragma once

#include "base/util.h"

enum {
    PACKET_HEADER_SIZE = 4,
    PACKET_MAX_PAYLOAD = 65535,
    RESOURCE_PART_SIZE = 65000,
    RESOURCE_MAX_PARTS = 255,
    RESOURCE_MAX_NAME = 525,
};

enum packet_type {
    PACKET_LOGIN = 0,
    PACKET_LOGIN_OK = 1,
    PACKET_INVALID_PROTOCOL = 2,
    PACKET_ALREADY_LOGGED_IN = 3,
    PACKET_INVALID_NAME = 4,
    PACKET_NAME_TAKEN = 5,
    PACKET_SERVER_FULL = 6,
    PACKET_ANNOUNCE = 7,
    PACKET_ANNOUNCE_OK = 8,
    PACKET_ALREADY_ANNOUNCED = 9,
    PACKET_GAME_ADDED = 10,
    PACKET_GAME_REMOVED = 11,
    PACKET_LEAVE = 12,
    PACKET_NO_GAME = 13,
    PACKET_JOIN = 14,
    PACKET_GAME_JOINED = 15,
    PACKET_INVALID_GAME = 16,
    PACKET_ALREADY_HAS_GAME = 17,
    PACKET_GAME_FULL = 18,
    PACKET_GAME_ENDED = 19,
    PACKET_DATA = 20,
    PACKET_READY_TO_START = 21,
    PACKET_GET_RESOURCE = 22,
    PACKET_RESOURCE = 23,
    PACKET_INVALID_RESOURCE_NAME = 24,
    PACKET_INVALID_RESOURCE = 25,
    PACKET_KEEP_ALIVE = 26,
    PACKET_PLAYER_COUNT = 27,
    PACKET_INVALID_PASSWORD = 28,
    PACKET_TYPE_COUNT
};

/* A packet uses the member that is named after its type. Decoded strings point into the frame. */
struct packet {
    enum packet_type type;
    union {
        struct {
            uint16_t version;
            struct bytes name;
            struct bytes password;
        } login;
        struct {
            uint16_t scenario;
        } announce;
        struct {
            uint32_t game;
        } announce_ok, game_removed, join;
        struct {
            uint32_t game;
            uint16_t scenario;
            struct bytes announcer;
        } game_added;
        struct {
            uint16_t udp_port;
            struct bytes opponent;
        } game_joined;
        struct {
            struct bytes name;
        } get_resource, invalid_resource;
        struct {
            struct bytes name;
            uint32_t total;
            uint8_t index;
            uint8_t count;
            uint16_t size;
        } resource;
        struct {
            uint16_t players;
        } player_count;
    };
    struct bytes body; /* the bytes that end Data and Resource */
};

/* A packet as it lies in the stream. */
struct frame {
    uint16_t type;
    struct bytes payload;
    size_t size; /* with the header */
};

enum frame_state {
    FRAME_NO_HEADER,
    FRAME_PARTIAL, /* only the type and the size are set */
    FRAME_WHOLE,
};

/* Looks at the start of `input`. */
enum frame_state frame_parse(struct bytes input, struct frame *frame);

/* Fails if the type is unknown or the payload too short. Ignores bytes after the last field. */
bool packet_decode(const struct frame *frame, struct packet *packet);

/* The encoded size, with the header. */
size_t packet_size(const struct packet *packet);

/*
 * Writes a packet whose payload is at most PACKET_MAX_PAYLOAD bytes. A body with a size but no data
 * is counted in the header and left for the caller to write.
 */
void packet_encode(const struct packet *packet, uint8_t *out);
