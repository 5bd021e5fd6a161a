/*
 * Replays, and how imperium-client prints them. After a byte that is 0, the input is a file. After
 * any other, each piece is an entry's kind, side, time and payload, whose checks are added here.
 */
#include <jansson.h>
#include <locale.h>
#include <stdlib.h>

#include "fuzz.h"
#include "replay/reader.h"
#include "tools/client/timeline.h"

#define NAME "the.replay"

static uint32_t crc32_of(struct bytes bytes)
{
    uint32_t crc = UINT32_MAX;

    for (size_t i = 0; i < 8 * bytes.size; i++)
        crc = crc >> 1 ^ ((crc ^ (uint32_t)bytes.data[i / 8] >> i % 8) & 1) * 0xedb88320;
    return ~crc;
}

static void append_checked(struct buffer *file, struct bytes bytes)
{
    uint8_t check[ENTRY_CHECK_SIZE];

    write_number(&(struct writer){check, sizeof check, 0}, crc32_of(bytes), sizeof check);
    REQUIRE(buffer_append(file, bytes) && buffer_append(file, (struct bytes){check, sizeof check}));
}

static void append_entry(struct buffer *file, struct bytes piece)
{
    struct reader reader = {piece, false};
    uint8_t head[ENTRY_HEAD_SIZE - ENTRY_CHECK_SIZE];
    struct writer writer = {head, sizeof head, 0};

    write_number(&writer, read_number(&reader, 2), 2);

    uint64_t time_us = read_number(&reader, 8);
    write_number(&writer, reader.rest.size, 2);
    write_number(&writer, time_us, 8);
    append_checked(file, (struct bytes){head, sizeof head});
    append_checked(file, reader.rest);
}

/* What `print` writes to standard output, with spaces for tabs. The caller frees it. */
static char *printed_by(bool (*print)(const struct entry *), const struct entry *entry)
{
    FILE *real = stdout;
    char *text;
    size_t size;

    stdout = open_memstream(&text, &size);
    REQUIRE(stdout && print(entry) && fclose(stdout) == 0);
    stdout = real;
    REQUIRE(strlen(text) == size);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return text;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* No entry can forge another's line. */
static void check_printing(const struct entry *entry)
{
    char *text = printed_by(timeline_print, entry);
    char *json = printed_by(timeline_print_json, entry);
    json_t *parsed = json_loads(json, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    size_t lines = entry->kind != ENTRY_MATCH ? 1 : entry->match.flags & MATCH_HAD_STARTED ? 4 : 3;

    REQUIRE(is_plain_lines(bytes_of(text)) && count_lines(text) == lines);
    REQUIRE(json_is_object(parsed) && is_plain_lines(bytes_of(json)) && count_lines(json) == 1);
    json_decref(parsed);
    free(text);
    free(json);
}

/* `stored` are the entry's bytes in the file. Only an end can have more than is read. */
static void check_writing(const struct entry *entry, struct bytes stored)
{
    struct buffer out = {0};

    REQUIRE(entry_append(&out, entry) && out.size == entry_size(entry));
    REQUIRE(bytes_equal(buffer_bytes(&out), stored) ||
            (entry->kind == ENTRY_ENDED && out.size < stored.size));
    buffer_clear(&out);
}

static void check_entries(struct replay_reader *reader, struct bytes file)
{
    struct entry entry = {ENTRY_MATCH, .match = reader->match};
    struct error error = {0};
    uint64_t second = reader->offset;
    enum reading result;

    check_printing(&entry);
    for (uint64_t at = second; (result = replay_reader_next(reader, &entry, &error)) == READ_ENTRY;
         at = reader->offset) {
        REQUIRE(reader->offset <= file.size);
        check_writing(&entry, (struct bytes){file.data + at, (size_t)(reader->offset - at)});
        check_printing(&entry);
    }
    REQUIRE(result == READ_ALL || is_explained(&error));
    REQUIRE(replay_reader_rewind(reader, &error) && reader->offset == second);
}

void fuzz_replays(struct reader *input)
{
    struct buffer file = {0};
    struct error error = {0};

    REQUIRE(setlocale(LC_CTYPE, "C.UTF-8")); /* in which the least is escaped */
    if (take_choice(input, 256) == 0)
        REQUIRE(buffer_append(&file, read_bytes(input, input->rest.size)));
    else
        REQUIRE(preface_append(&file));
    while (input->rest.size > 0)
        append_entry(&file, take_piece(input));
    write_file(NAME, buffer_bytes(&file));

    struct replay_reader *reader = replay_reader_open(NAME, &error);
    if (reader)
        check_entries(reader, buffer_bytes(&file));
    else
        REQUIRE(is_explained(&error));
    replay_reader_free(reader);
    buffer_clear(&file);
}
