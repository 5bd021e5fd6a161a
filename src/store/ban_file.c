#include "store/ban_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/file.h"

struct save_job {
    struct disk_job job;
    struct buffer text;
    void (*done)(void *context, handle who, int cause);
    void *context;
    handle who;
};

bool ban_file_load(struct bans *bans, const char *path, struct error *error)
{
    struct textfile file;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);

    bool ok = textfile_read(&file, fd, path, error) && bans_parse(bans, &file, path, error);
    textfile_close(&file);
    return ok;
}

static bool write_bans(struct disk_job *job)
{
    return file_replace(BAN_FILE, buffer_bytes(&CONTAINER_OF(job, struct save_job, job)->text),
                        0640, SURVIVE_POWER_CUT);
}

static void on_written(struct disk_job *job, int cause)
{
    struct save_job *save = CONTAINER_OF(job, struct save_job, job);

    save->done(save->context, save->who, cause);
    buffer_clear(&save->text);
    free(save);
}

void ban_file_save(struct disk *disk, const struct bans *bans,
                   void (*done)(void *context, handle who, int cause), void *context, handle who)
{
    struct save_job *save = malloc(sizeof *save);

    if (!save) {
        done(context, who, ENOMEM);
        return;
    }
    *save = (struct save_job){.job = {.work = write_bans, .done = on_written},
                              .done = done,
                              .context = context,
                              .who = who};
    if (!bans_format(bans, &save->text))
        on_written(&save->job, ENOMEM);
    else
        disk_submit(disk, &save->job);
}

static void on_saved(void *context, handle who UNUSED, int cause)
{
    struct ban_saver *saver = context;

    if (cause != 0)
        log_noise(LOG_LEVEL_ERROR, "bans not saved", "cannot write " BAN_FILE ": %s",
                  strerror(cause));
    saver->saving = false;
    if (saver->unsaved)
        ban_file_save_soon(saver);
}

void ban_file_save_soon(struct ban_saver *saver)
{
    saver->unsaved = saver->saving;
    if (saver->saving)
        return;
    saver->saving = true;
    bans_remove_expired(saver->bans, clock_now().unix_time);
    ban_file_save(saver->disk, saver->bans, on_saved, saver, NO_HANDLE);
}
