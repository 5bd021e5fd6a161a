#include "store/sequence.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/log.h"
#include "base/text.h"
#include "base/textfile.h"
#include "store/file.h"

#define ID_LIMIT ((uint64_t)UINT32_MAX + 1)

enum {
    BLOCK = 1000,
    LAST_STRETCH = 1 << 24 /* nobody skips into it, or ids could never start again at 1 */
};

struct sequence {
    struct disk *disk;
    struct disk_job job;
    uint64_t next;
    uint64_t reserved; /* what the file holds */
    uint64_t wanted;   /* what is being written to it */
    uint32_t lane;
    uint32_t lanes;
    bool writing;
    bool failing;
    char path[];
};

bool sequence_read(const char *path, uint64_t *next, struct error *error)
{
    struct textfile file;
    struct bytes line;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    *next = 1;
    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);

    bool ok = textfile_read(&file, fd, path, error);
    if (ok && (!textfile_next(&file, &line) || !text_to_number(line, ID_LIMIT, next) ||
               textfile_next(&file, &line)))
        ok = fail(error,
                  "%s must hold one decimal number, up to %" PRIu64
                  ": write one that is above every id in games/",
                  path, ID_LIMIT);
    textfile_close(&file);
    *next = MAX(*next, 1);
    return ok;
}

/* A full disk has no room for a new file, but still has the block that the old one lies in. */
static bool overwrite(const char *path, struct bytes content)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    off_t old_size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    char padded[64];

    /* Padded with spaces, which a reader ignores, so that one write covers the old number. */
    int size = snprintf(padded, sizeof padded, "%-*.*s", (int)MIN(old_size, 63), (int)content.size,
                        content.data);
    bool ok = old_size >= 0 && pwrite(fd, padded, (size_t)size, 0) == size &&
              ftruncate(fd, (off_t)content.size) == 0 && fsync(fd) == 0;

    descriptor_close(fd);
    return ok;
}

static bool write_number(const char *path, uint64_t number)
{
    char text[32];

    snprintf(text, sizeof text, "%" PRIu64 "\n", number);
    if (file_replace(path, bytes_of(text), 0644, SURVIVE_POWER_CUT))
        return true;

    int cause = errno;
    bool ok = overwrite(path, bytes_of(text));
    errno = cause;
    return ok;
}

static bool write_wanted(struct disk_job *job)
{
    const struct sequence *sequence = CONTAINER_OF(job, struct sequence, job);

    return write_number(sequence->path, sequence->wanted);
}

static void on_written(struct disk_job *job, int cause)
{
    struct sequence *sequence = CONTAINER_OF(job, struct sequence, job);

    sequence->writing = false;
    sequence->failing = cause != 0;
    if (cause == 0)
        sequence->reserved = sequence->wanted;
    else
        log_noise(LOG_LEVEL_ERROR, "game ids not saved",
                  "cannot write %s: %s; until it can be written, game ids may repeat after a crash",
                  sequence->path, strerror(cause));
}

static uint64_t end_of_next_block(const struct sequence *sequence)
{
    return MIN(sequence->next + (uint64_t)BLOCK * sequence->lanes, ID_LIMIT);
}

struct sequence *sequence_open(struct disk *disk, const char *path, struct error *error)
{
    uint64_t next;

    if (!sequence_read(path, &next, error))
        return NULL;

    struct sequence *sequence = calloc(1, sizeof *sequence + strlen(path) + 1);
    if (!sequence) {
        fail_errno(error, "cannot open %s", path);
        return NULL;
    }
    *sequence = (struct sequence){
        .disk = disk, .job = {.work = write_wanted, .done = on_written}, .next = next, .lanes = 1};
    memcpy(sequence->path, path, strlen(path) + 1);
    sequence->wanted = end_of_next_block(sequence);

    int cause = write_wanted(&sequence->job) ? 0 : errno;
    if (cause != 0 && cause != ENOSPC && cause != EDQUOT) {
        fail_errno(error, "cannot write %s", path);
        free(sequence);
        return NULL;
    }
    on_written(&sequence->job, cause);
    return sequence;
}

static void reserve_ahead(struct sequence *sequence)
{
    uint64_t soon = sequence->next + (uint64_t)BLOCK / 2 * sequence->lanes;

    if (sequence->writing || sequence->reserved >= MIN(soon, ID_LIMIT))
        return;
    sequence->writing = true;
    sequence->wanted = end_of_next_block(sequence);
    disk_submit(sequence->disk, &sequence->job);
}

void sequence_keep_to(struct sequence *sequence, uint32_t lane, uint32_t lanes)
{
    sequence->lane = lane;
    sequence->lanes = lanes;
    reserve_ahead(sequence);
}

uint64_t sequence_position(const struct sequence *sequence)
{
    return sequence->next;
}

void sequence_skip_to(struct sequence *sequence, uint64_t position)
{
    if (position <= sequence->next || position > ID_LIMIT - LAST_STRETCH)
        return;
    sequence->next = position;
    reserve_ahead(sequence);
}

uint32_t sequence_next(struct sequence *sequence)
{
    if (sequence->next == ID_LIMIT && !sequence->writing) {
        log_warning("every game id has been used: starting again at 1");
        sequence->next = 1;
        sequence->reserved = 0;
    }
    while (sequence->next < ID_LIMIT && sequence->next % sequence->lanes != sequence->lane)
        sequence->next++;
    reserve_ahead(sequence);
    if (sequence->next == ID_LIMIT || (sequence->next >= sequence->reserved && !sequence->failing))
        return 0;
    return (uint32_t)sequence->next++;
}

void sequence_close(struct sequence *sequence)
{
    if (!sequence)
        return;
    sequence->wanted = sequence->next;
    disk_submit(sequence->disk, &sequence->job);
    free(sequence);
}
