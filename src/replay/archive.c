#include "replay/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "store/file.h"
#include "store/record.h"

#define SUFFIX ".replay"

struct finished {
    struct replay_name name;
    uint64_t room;
};

struct replay_path replay_path_of(const struct replay_name *name)
{
    struct replay_path path;

    snprintf(path.text, sizeof path.text, RECORDS_FOLDER "/%s/%" PRIu32 SUFFIX, name->day,
             name->game);
    return path;
}

static struct replay_path folder_of(const struct replay_name *name)
{
    struct replay_path path = replay_path_of(name);

    *strrchr(path.text, '/') = '\0';
    return path;
}

bool archive_create(const struct replay_name *name, struct bytes opening)
{
    struct replay_path path = replay_path_of(name);
    struct stat status;

    if ((mkdir(RECORDS_FOLDER, 0755) != 0 && errno != EEXIST) ||
        (mkdir(folder_of(name).text, 0755) != 0 && errno != EEXIST))
        return false;
    if (lstat(path.text, &status) == 0) {
        errno = EEXIST;
        return false;
    }
    return file_replace(path.text, opening, 0640, SURVIVE_CRASH);
}

void archive_add(struct archive *archive, const struct replay_name *name, uint64_t size)
{
    struct finished replay = {*name, archive_room_for(size)};

    if (size == 0) {
        unlink(replay_path_of(name).text);
    } else if (buffer_append(&archive->finished,
                             (struct bytes){(uint8_t *)&replay, sizeof replay})) {
        archive->used += replay.room;
        archive->prunable += replay.room;
    }
}

/* What earlier runs have left */

static int is_day(const struct dirent *file)
{
    return fnmatch("[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]", file->d_name, 0) == 0;
}

static int is_replay(const struct dirent *file)
{
    return fnmatch("[1-9]*" SUFFIX, file->d_name, 0) == 0;
}

static void survey_file(struct archive *archive, struct replay_name name, struct bytes file)
{
    uint64_t game;
    struct stat status;

    file.size -= strlen(SUFFIX);
    if (!text_to_number(file, UINT32_MAX, &game))
        return;
    name.game = (uint32_t)game;
    if (stat(replay_path_of(&name).text, &status) == 0 && S_ISREG(status.st_mode))
        archive_add(archive, &name, (uint64_t)status.st_size);
}

static void survey_day(struct archive *archive, const char *day)
{
    struct replay_name name = {0};
    struct dirent **files = NULL;

    bytes_to_string(bytes_of(day), name.day, sizeof name.day);

    int count = scandir(folder_of(&name).text, &files, is_replay, versionsort);
    for (int i = 0; i < count; i++) {
        survey_file(archive, name, bytes_of(files[i]->d_name));
        free(files[i]);
    }
    free(files);
}

static void survey(struct archive *archive)
{
    struct dirent **days = NULL;
    int count = scandir(RECORDS_FOLDER, &days, is_day, alphasort);

    for (int i = 0; i < count; i++) {
        survey_day(archive, days[i]->d_name);
        free(days[i]);
    }
    free(days);
    archive->surveyed = true;
}

/* Making room */

/* One that cannot be deleted is forgotten all the same: the operator has taken it over. */
static void prune_oldest(struct archive *archive)
{
    struct finished oldest;

    memcpy(&oldest, buffer_bytes(&archive->finished).data, sizeof oldest);
    buffer_consume(&archive->finished, sizeof oldest);
    archive->used -= oldest.room;
    archive->prunable -= oldest.room;
    if (unlink(replay_path_of(&oldest.name).text) == 0)
        archive->pruned++;
}

bool archive_reserve(struct archive *archive, uint64_t size)
{
    uint64_t limit = archive->max_total;

    if (!archive->surveyed)
        survey(archive);
    if (size > 0 && archive->used - archive->prunable + size > limit)
        return false;
    while (archive->prunable > 0 && archive->used + size > limit)
        prune_oldest(archive);
    archive->used += size;
    return true;
}

void archive_clear(struct archive *archive)
{
    buffer_clear(&archive->finished);
}
