#include "tools/client/progress.h"

#include "base/clock.h"
#include "tools/client/screen.h"

#define FULL_BAR "##############################"

enum {
    BAR_WIDTH = sizeof FULL_BAR - 1,
    REDRAW_MS = 100
};

struct size_text progress_size(uint64_t bytes)
{
    struct size_text out;

    if (bytes < KIB)
        snprintf(out.text, sizeof out.text, "%u byte%s", (unsigned)bytes, bytes == 1 ? "" : "s");
    else if (bytes < MIB)
        snprintf(out.text, sizeof out.text, "%.1f KiB", (double)bytes / KIB);
    else
        snprintf(out.text, sizeof out.text, "%.1f MiB", (double)bytes / MIB);
    return out;
}

void progress_draw(struct progress *progress, uint64_t done, uint64_t total)
{
    uint64_t now = clock_ms();
    int percent = done < total ? (int)(done * 100 / total) : 100;
    char line[160];

    if (progress->drawn_ms && now < progress->drawn_ms + REDRAW_MS && done < total)
        return;
    if (!progress->began_ms)
        progress->began_ms = now;
    progress->drawn_ms = now;

    uint64_t elapsed = now - progress->began_ms;
    size_t size = (size_t)snprintf(line, sizeof line, "%3d%% [%-*.*s] %s of %s", percent, BAR_WIDTH,
                                   percent * BAR_WIDTH / 100, FULL_BAR, progress_size(done).text,
                                   progress_size(total).text);
    if (elapsed >= REDRAW_MS)
        snprintf(line + size, sizeof line - size, ", %s/s",
                 progress_size(done * 1000 / elapsed).text);
    screen_flash(line);
}
