#include "wire/packet.h"

#include <assert.h>

#include "wire/cursor.h"

enum field_kind {
    FIELD_END,
    FIELD_NUMBER,
    FIELD_STRING,
    FIELD_BODY
};

/* A member of struct packet. A number is as wide on the wire as it is there. */
struct field {
    uint8_t kind;
    uint8_t size;
    uint8_t offset;
};

enum {
    MAX_FIELDS = 6
};

/* clang-format off */
#define FIELD(kind, member) {kind, sizeof((struct packet *)0)->member, offsetof(struct packet, member)}
#define NUMBER(member)      FIELD(FIELD_NUMBER, member)
#define STRING(member)      FIELD(FIELD_STRING, member)
#define BODY                FIELD(FIELD_BODY, body)

/* Packets that are not listed have no payload. */
static const struct field layouts[PACKET_TYPE_COUNT][MAX_FIELDS + 1] = {
    [PACKET_LOGIN]            = {NUMBER(login.version), STRING(login.name), STRING(login.password)},
    [PACKET_ANNOUNCE]         = {NUMBER(announce.scenario)},
    [PACKET_ANNOUNCE_OK]      = {NUMBER(announce_ok.game)},
    [PACKET_GAME_ADDED]       = {NUMBER(game_added.game), NUMBER(game_added.scenario),
                                 STRING(game_added.announcer)},
    [PACKET_GAME_REMOVED]     = {NUMBER(game_removed.game)},
    [PACKET_JOIN]             = {NUMBER(join.game)},
    [PACKET_GAME_JOINED]      = {NUMBER(game_joined.udp_port), STRING(game_joined.opponent)},
    [PACKET_DATA]             = {BODY},
    [PACKET_GET_RESOURCE]     = {STRING(get_resource.name)},
    [PACKET_RESOURCE]         = {STRING(resource.name), NUMBER(resource.total),
                                 NUMBER(resource.index), NUMBER(resource.count),
                                 NUMBER(resource.size), BODY},
    [PACKET_INVALID_RESOURCE] = {STRING(invalid_resource.name)},
    [PACKET_PLAYER_COUNT]     = {NUMBER(player_count.players)},
};
/* clang-format on */

enum frame_state frame_parse(struct bytes input, struct frame *frame)
{
    struct reader reader = {input, false};

    if (input.size < PACKET_HEADER_SIZE)
        return FRAME_NO_HEADER;
    frame->type = (uint16_t)read_number(&reader, 2);

    size_t payload_size = (size_t)read_number(&reader, 2);
    frame->size = PACKET_HEADER_SIZE + payload_size;
    frame->payload = read_bytes(&reader, payload_size);
    return reader.overrun ? FRAME_PARTIAL : FRAME_WHOLE;
}

static void store_number(void *member, size_t size, uint64_t number)
{
    if (size == sizeof(uint8_t))
        *(uint8_t *)member = (uint8_t)number;
    else if (size == sizeof(uint16_t))
        *(uint16_t *)member = (uint16_t)number;
    else
        *(uint32_t *)member = (uint32_t)number;
}

static uint64_t load_number(const void *member, size_t size)
{
    if (size == sizeof(uint8_t))
        return *(const uint8_t *)member;
    return size == sizeof(uint16_t) ? *(const uint16_t *)member : *(const uint32_t *)member;
}

static void read_fields(struct reader *reader, struct packet *packet)
{
    for (const struct field *field = layouts[packet->type]; field->kind != FIELD_END; field++) {
        void *member = (char *)packet + field->offset;

        if (field->kind == FIELD_NUMBER)
            store_number(member, field->size, read_number(reader, field->size));
        else if (field->kind == FIELD_STRING)
            *(struct bytes *)member = read_string(reader);
        else
            packet->body = read_bytes(reader, reader->rest.size);
    }
}

/* Login has three layouts. After a version that we do not know, the rest may be anything. */
static void read_login(struct reader *reader, struct packet *packet)
{
    struct bytes payload = reader->rest;
    bool starts_with_name =
        payload.size >= 3 && (payload.data[0] || payload.data[1]) && payload.data[2];

    if (!starts_with_name)
        packet->login.version = (uint16_t)read_number(reader, 2);
    if (packet->login.version != 0)
        return;
    packet->login.name = read_string(reader);
    if (starts_with_name || reader->rest.size > 0)
        packet->login.password = read_string(reader);
}

bool packet_decode(const struct frame *frame, struct packet *packet)
{
    struct reader reader = {frame->payload, false};

    if (frame->type >= PACKET_TYPE_COUNT)
        return false;
    memset(packet, 0, sizeof *packet);
    packet->type = frame->type;
    if (packet->type == PACKET_LOGIN)
        read_login(&reader, packet);
    else
        read_fields(&reader, packet);
    return !reader.overrun;
}

static void write_fields(struct writer *writer, const struct packet *packet)
{
    for (const struct field *field = layouts[packet->type]; field->kind != FIELD_END; field++) {
        const void *member = (const char *)packet + field->offset;

        if (field->kind == FIELD_NUMBER)
            write_number(writer, load_number(member, field->size), field->size);
        else if (field->kind == FIELD_STRING)
            write_string(writer, *(const struct bytes *)member);
        else if (packet->body.data)
            write_bytes(writer, packet->body);
        else
            writer->size += packet->body.size;
    }
}

size_t packet_size(const struct packet *packet)
{
    uint8_t nowhere;
    struct writer counter = {.out = &nowhere, .size = PACKET_HEADER_SIZE};

    write_fields(&counter, packet);
    return counter.size;
}

void packet_encode(const struct packet *packet, uint8_t *out)
{
    struct writer writer = {.capacity = packet_size(packet)};

    assert(writer.capacity <= PACKET_HEADER_SIZE + PACKET_MAX_PAYLOAD);
    writer.out = out;
    write_number(&writer, packet->type, 2);
    write_number(&writer, writer.capacity - PACKET_HEADER_SIZE, 2);
    write_fields(&writer, packet);
}
