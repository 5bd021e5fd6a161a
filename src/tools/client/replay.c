/* imperium-client replay: prints a replay, or plays one side of it back. */
#include <inttypes.h>

#include "tools/client/commands.h"
#include "tools/client/playback.h"
#include "tools/client/screen.h"
#include "tools/client/timeline.h"

static bool print_entries(struct replay_reader *reader, bool (*print)(const struct entry *entry),
                          struct error *error)
{
    struct entry entry = {ENTRY_MATCH, .match = reader->match};
    enum reading result = READ_ENTRY;

    for (; result == READ_ENTRY; result = replay_reader_next(reader, &entry, error))
        if (!print(&entry))
            return fail(error, "out of memory");
    screen_flush(); /* before whatever is said of it */
    if (result == READ_ALL && !reader->has_ended)
        screen_note("The replay stops at byte %" PRIu64
                    ": it was cut short, or the match is still being played.",
                    reader->offset);
    return result == READ_ALL;
}

static enum status print_timeline(const char *path, bool as_json)
{
    struct error error;
    struct replay_reader *reader = replay_reader_open(path, &error);
    bool ok =
        reader && print_entries(reader, as_json ? timeline_print_json : timeline_print, &error);

    if (!ok)
        screen_complain("%s", error.text);
    replay_reader_free(reader);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

static enum status play_side(struct arguments arguments, uint8_t side)
{
    struct playback playback;
    struct error error;
    enum status status = STATUS_FAILED;

    if (playback_open(&playback, arguments.operands[0], side, &error)) {
        arguments.numbers[FLAG_SCENARIO] =
            arguments_number(&arguments, FLAG_SCENARIO, playback.reader->match.scenario);
        status = play_back(&arguments, &playback);
    } else {
        screen_complain("%s", error.text);
    }
    playback_close(&playback);
    return status;
}

static bool check_options(const struct arguments *arguments, struct error *error)
{
    const char *side = arguments->given[FLAG_AS];

    for (enum flag flag = FLAG_QUICK; !side && flag <= FLAG_CACHE; flag++)
        if (arguments->given[flag])
            return fail(error, "the options for a match need --as 1 or --as 2");
    if (side && arguments->given[FLAG_JSON])
        return fail(error, "give only one of --as and --json");
    return !side || strcmp(side, "1") == 0 || strcmp(side, "2") == 0 ||
           fail(error, "--as: expected 1 or 2, not '%s'", side);
}

enum status replay_run(const struct arguments *arguments)
{
    const char *side = arguments->given[FLAG_AS];
    struct error error;

    if (!check_options(arguments, &error)) {
        screen_complain("%s", error.text);
        return STATUS_USAGE;
    }
    return side ? play_side(*arguments, side[0] == '2')
                : print_timeline(arguments->operands[0], arguments->given[FLAG_JSON] != NULL);
}
