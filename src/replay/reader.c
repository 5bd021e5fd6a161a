#include "replay/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "wire/cursor.h"

static enum reading on_short_read(const struct replay_reader *reader, struct error *error)
{
    if (!ferror(reader->file))
        return READ_ALL;
    fail_errno(error, "cannot read %s", reader->path);
    return READ_FAILED;
}

static enum reading on_damage(const struct replay_reader *reader, struct error *error)
{
    fail(error, "%s is damaged in the entry at byte %" PRIu64, reader->path, reader->offset);
    return READ_FAILED;
}

static enum reading read_entry(struct replay_reader *reader, uint8_t *rest, struct entry *entry,
                               struct error *error)
{
    uint8_t head[ENTRY_HEAD_SIZE];
    size_t rest_size;

    if (fread(head, sizeof head, 1, reader->file) != 1)
        return on_short_read(reader, error);
    if (!entry_decode_head(head, entry, &rest_size))
        return on_damage(reader, error);
    if (fread(rest, rest_size, 1, reader->file) != 1)
        return on_short_read(reader, error);
    if (!entry_decode_rest((struct bytes){rest, rest_size}, entry) ||
        (entry->kind == ENTRY_MATCH) != (reader->offset == REPLAY_PREFACE_SIZE))
        return on_damage(reader, error);
    reader->offset += sizeof head + rest_size;
    reader->has_ended |= entry->kind == ENTRY_ENDED;
    return READ_ENTRY;
}

static bool fail_as_empty(const struct replay_reader *reader, struct error *error)
{
    return fail(error, "%s ends before its first entry", reader->path);
}

static bool read_preface(struct replay_reader *reader, struct error *error)
{
    uint8_t preface[REPLAY_PREFACE_SIZE];
    size_t size = fread(preface, 1, sizeof preface, reader->file);
    struct bytes magic = bytes_of(REPLAY_MAGIC);

    if (ferror(reader->file))
        return fail_errno(error, "cannot read %s", reader->path);
    if (memcmp(preface, magic.data, MIN(size, magic.size)) != 0)
        return fail(error, "%s is not a replay", reader->path);
    if (size < sizeof preface)
        return fail_as_empty(reader, error);

    uint64_t version = read_number(&(struct reader){{preface + magic.size, 2}, false}, 2);
    reader->offset = size;
    return version == REPLAY_VERSION ||
           fail(error, "%s is a replay of version %" PRIu64 ", and this release reads version %d",
                reader->path, version, REPLAY_VERSION);
}

static bool read_opening(struct replay_reader *reader, struct error *error)
{
    struct entry entry;
    enum reading result = read_entry(reader, reader->opening, &entry, error);

    if (result == READ_ALL)
        return fail_as_empty(reader, error);
    if (result == READ_ENTRY)
        reader->match = entry.match;
    return result == READ_ENTRY;
}

struct replay_reader *replay_reader_open(const char *path, struct error *error)
{
    struct replay_reader *reader = calloc(1, sizeof *reader);

    if (reader) {
        reader->path = path;
        reader->file = fopen(path, "rbe");
    }
    if (!reader || !reader->file)
        fail_errno(error, "cannot open %s", path);
    else if (read_preface(reader, error) && read_opening(reader, error))
        return reader;
    replay_reader_free(reader);
    return NULL;
}

enum reading replay_reader_next(struct replay_reader *reader, struct entry *entry,
                                struct error *error)
{
    return read_entry(reader, reader->latest, entry, error);
}

bool replay_reader_rewind(struct replay_reader *reader, struct error *error)
{
    if (fseek(reader->file, 0, SEEK_SET) != 0)
        return fail_errno(error, "cannot read %s a second time", reader->path);
    reader->has_ended = false;
    return read_preface(reader, error) && read_opening(reader, error);
}

void replay_reader_free(struct replay_reader *reader)
{
    if (reader && reader->file)
        fclose(reader->file);
    free(reader);
}
