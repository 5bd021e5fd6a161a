/* imperium-client list: the open games. */
#include "tools/client/screen.h"
#include "tools/client/session.h"

enum status list_run(const struct arguments *arguments)
{
    int64_t scenario = arguments_number(arguments, FLAG_SCENARIO, IMPERIUM_ALL_GAMES);
    const struct imperium_event *event;
    struct session session;
    bool any = false;

    if (!session_open(&session, arguments, (int32_t)scenario))
        return STATUS_FAILED;
    while ((event = session_next(&session)) && event->type != IMPERIUM_LISTED) {
        if (event->type != IMPERIUM_GAME_ADDED)
            continue;
        if (!any)
            screen_print("GAME        SCENARIO  HOST");
        any = true;
        screen_print("%-10u  %-8u  %s", event->game, event->scenario, event->name);
    }
    if (event && !any)
        screen_note("No open games.");
    return session_finish(&session);
}
