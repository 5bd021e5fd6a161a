/* The queues before the disk keep to their limits while it is stuck. */
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/log_output.h"
#include "store/record.h"
#include "unit.h"

static bool wait_for_ever(struct disk_job *job UNUSED)
{
    for (;;)
        pause();
    return false;
}

TEST(queues, records_beyond_the_limit_are_not_kept)
{
    static struct disk_job stuck = {.work = wait_for_ever};
    static struct disk *disk;
    struct record record = {.game.players = {{.name = "ann"}, {.name = "bob"}}};
    struct error error;

    disk = disk_new(event_base_new(), &error);
    disk_submit(disk, &stuck);
    for (size_t count = 2; count < 1000000; count++) {
        record_save(disk, &record);
        if (disk_jobs_waiting(disk) != MIN(count, 50000))
            ck_abort_msg("%zu of %zu wait", disk_jobs_waiting(disk), count);
    }
}

/* Until the log's thread starts, nothing takes lines out of its queue. */
TEST(queues, log_lines_beyond_the_limit_are_counted)
{
    char folder[] = "/tmp/imperium-unit-XXXXXX";
    struct textfile file;
    struct error error;

    ck_assert(mkdtemp(folder) && chdir(folder) == 0 && freopen("/dev/null", "w", stderr));
    log_output_open(LOG_LEVEL_INFO);
    for (int i = 0; i < 20000; i++)
        log_info("%0993d", i); /* 1 KiB with its time and level */
    ck_assert(log_output_start(&error));
    log_output_flush();
    log_info("the next line");
    log_output_close();

    ck_assert(textfile_read(&file, open(LOG_FILE, O_RDONLY | O_CLOEXEC), LOG_FILE, &error));
    ck_assert(buffer_append(&file.content, BYTES("\0")));
    assert_holds((const char *)buffer_bytes(&file.content).data + MIB, "(18976 lines lost");
    textfile_close(&file);
    ck_assert(unlink(LOG_FILE) == 0 && rmdir(folder) == 0);
}
