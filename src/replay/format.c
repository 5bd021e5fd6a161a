#include "replay/format.h"

#include <assert.h>
#include <pthread.h>

#include "wire/cursor.h"

/* CRC-32, as in zlib and PNG */

static uint32_t remainders[256];

static void work_out_remainders(void)
{
    for (uint32_t byte = 0; byte < ARRAY_SIZE(remainders); byte++) {
        uint32_t remainder = byte;

        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? 0xedb88320 : 0);
        remainders[byte] = remainder;
    }
}

static uint32_t check_of(struct bytes bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t crc = UINT32_MAX;

    pthread_once(&once, work_out_remainders);
    for (size_t i = 0; i < bytes.size; i++)
        crc = crc >> 8 ^ remainders[(crc ^ bytes.data[i]) & 0xff];
    return ~crc;
}

/* Writing */

static void write_match(struct writer *writer, const struct match_summary *match)
{
    write_number(writer, match->game, 4);
    write_number(writer, match->scenario, 2);
    write_number(writer, match->flags, 1);
    write_number(writer, match->began, 8);
    write_number(writer, match->recorded, 8);
    for (size_t side = 0; side < REPLAY_SIDES; side++) {
        write_number(writer, match->players[side].protocol, 1);
        write_string(writer, match->players[side].name);
    }
    write_string(writer, match->map);
}

static void write_payload(struct writer *writer, const struct entry *entry)
{
    if (entry->kind == ENTRY_MATCH) {
        write_match(writer, &entry->match);
    } else if (entry->kind == ENTRY_DATAGRAM) {
        write_number(writer, entry->datagram.flags, 1);
        write_number(writer, entry->datagram.number, 8);
    } else if (entry->kind == ENTRY_GAP) {
        write_number(writer, entry->gap.count, 8);
        write_number(writer, entry->gap.since_us, 8);
    }
    if (entry->kind == ENTRY_ENDED) {
        write_number(writer, entry->ended.code, 2);
        write_string(writer, entry->body);
    } else {
        write_bytes(writer, entry->body);
    }
}

static void write_check(struct writer *writer, size_t from)
{
    write_number(writer, check_of((struct bytes){writer->out + from, writer->size - from}),
                 ENTRY_CHECK_SIZE);
}

size_t entry_size(const struct entry *entry)
{
    uint8_t nowhere;
    struct writer counter = {.out = &nowhere, .size = ENTRY_HEAD_SIZE + ENTRY_CHECK_SIZE};

    write_payload(&counter, entry);
    return counter.size;
}

bool entry_append(struct buffer *out, const struct entry *entry)
{
    size_t size = entry_size(entry);
    size_t payload_size = size - ENTRY_HEAD_SIZE - ENTRY_CHECK_SIZE;
    struct writer writer = {buffer_reserve(out, size), size, 0};

    assert(payload_size <= ENTRY_MAX_PAYLOAD);
    if (!writer.out)
        return false;
    write_number(&writer, entry->kind, 1);
    write_number(&writer, entry->side, 1);
    write_number(&writer, payload_size, 2);
    write_number(&writer, entry->time_us, 8);
    write_check(&writer, 0);
    write_payload(&writer, entry);
    write_check(&writer, ENTRY_HEAD_SIZE);
    buffer_commit(out, size);
    return true;
}

bool preface_append(struct buffer *out)
{
    uint8_t preface[REPLAY_PREFACE_SIZE];
    struct writer writer = {preface, sizeof preface, 0};

    write_bytes(&writer, bytes_of(REPLAY_MAGIC));
    write_number(&writer, REPLAY_VERSION, 2);
    return buffer_append(out, (struct bytes){preface, sizeof preface});
}

/* Reading */

/* Takes the check off the end of `bytes`. */
static bool is_intact(struct bytes *bytes)
{
    struct reader reader = {*bytes, false};

    *bytes = read_bytes(&reader, bytes->size - ENTRY_CHECK_SIZE);
    return read_number(&reader, ENTRY_CHECK_SIZE) == check_of(*bytes);
}

bool entry_decode_head(const uint8_t head[static ENTRY_HEAD_SIZE], struct entry *entry,
                       size_t *rest_size)
{
    struct reader reader = {{head, ENTRY_HEAD_SIZE}, false};

    if (!is_intact(&reader.rest))
        return false;
    memset(entry, 0, sizeof *entry);
    entry->kind = (uint8_t)read_number(&reader, 1);
    entry->side = (uint8_t)read_number(&reader, 1);
    *rest_size = (size_t)read_number(&reader, 2) + ENTRY_CHECK_SIZE;
    entry->time_us = read_number(&reader, 8);
    return entry->kind >= ENTRY_KINDS || entry->side < REPLAY_SIDES;
}

static void read_match(struct reader *reader, struct match_summary *match)
{
    match->game = (uint32_t)read_number(reader, 4);
    match->scenario = (uint16_t)read_number(reader, 2);
    match->flags = (uint8_t)read_number(reader, 1);
    match->began = read_number(reader, 8);
    match->recorded = read_number(reader, 8);
    for (size_t side = 0; side < REPLAY_SIDES; side++) {
        match->players[side].protocol = (uint8_t)read_number(reader, 1);
        match->players[side].name = read_string(reader);
    }
    match->map = read_string(reader);
}

bool entry_decode_rest(struct bytes rest, struct entry *entry)
{
    struct reader reader = {rest, false};

    if (!is_intact(&reader.rest))
        return false;
    if (entry->kind == ENTRY_MATCH) {
        read_match(&reader, &entry->match);
    } else if (entry->kind == ENTRY_DATAGRAM) {
        entry->datagram.flags = (uint8_t)read_number(&reader, 1);
        entry->datagram.number = read_number(&reader, 8);
    } else if (entry->kind == ENTRY_GAP) {
        entry->gap.count = read_number(&reader, 8);
        entry->gap.since_us = read_number(&reader, 8);
    } else if (entry->kind == ENTRY_ENDED) {
        entry->ended.code = (uint16_t)read_number(&reader, 2);
    }
    entry->body = entry->kind == ENTRY_ENDED ? read_string(&reader) : reader.rest;
    return !reader.overrun;
}
