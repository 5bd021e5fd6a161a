/* imperium-client get: a resource into a file. */
#include <limits.h>
#include <sys/stat.h>

#include "tools/client/diagnosis.h"
#include "tools/client/progress.h"
#include "tools/client/screen.h"
#include "tools/client/session.h"

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A download replaces what is there, which must not happen to /dev/null or /dev/stdout. */
static bool is_replaceable(const char *path)
{
    struct stat status;

    return strcmp(path, "-") != 0 && (lstat(path, &status) != 0 || S_ISREG(status.st_mode));
}

static bool choose_path(char path[static PATH_MAX], const char *resource, const char *output,
                        struct error *error)
{
    const char *name = basename(resource);
    int size;

    if (output && is_folder(output))
        size = snprintf(path, PATH_MAX, "%s/%s", output, name);
    else
        size = snprintf(path, PATH_MAX, "%s", output ? output : name);
    if (!name[0])
        return fail(error, "'%s' names no file", resource);
    if (size >= PATH_MAX)
        return fail(error, "the output's path is too long");
    return is_replaceable(path) ||
           fail(error, "'%s' is not a regular file: name one with --output", path);
}

static void follow(struct session *session, const char *resource)
{
    const struct imperium_event *event;
    struct progress progress = {0};

    while ((event = session_next(session)) && event->type != IMPERIUM_DOWNLOADED)
        if (event->type == IMPERIUM_PROGRESS)
            progress_draw(&progress, event->done, event->total);
    if (event && event->error)
        session_fail(session, diagnosis_of_request(event), "%s: %s", resource,
                     diagnosis_text(event));
    else if (event)
        screen_note("Saved %s (%s).", event->text, progress_size(event->total).text);
}

enum status get_run(const struct arguments *arguments)
{
    const char *resource = arguments->operands[0];
    char path[PATH_MAX];
    struct session session;
    struct error error;

    if (!choose_path(path, resource, arguments->given[FLAG_OUTPUT], &error)) {
        screen_complain("%s", error.text);
        return STATUS_USAGE;
    }
    if (!session_open(&session, arguments, IMPERIUM_NO_GAMES))
        return STATUS_FAILED;

    int32_t result = imperium_download(session.client, resource, path);
    /* With IMPERIUM_E_STATE the connection has failed already, and an event says how. */
    if (result < 0 && result != IMPERIUM_E_STATE)
        session_fail(&session, STATUS_FAILED, "cannot save %s as %s: %s", resource, path,
                     imperium_error_text(result));
    else
        follow(&session, resource);
    return session_finish(&session);
}
