/* The table of management commands. */
#include "admin/internal.h"
#include "base/text.h"

static void status(struct manager *manager, struct bytes arguments UNUSED)
{
    manager_reply(manager, report_status(manager->admin));
}

static void games(struct manager *manager, struct bytes arguments UNUSED)
{
    manager_list(manager, &games_listing);
}

static void players(struct manager *manager, struct bytes arguments UNUSED)
{
    manager_list(manager, &players_listing);
}

static void quit(struct manager *manager, struct bytes arguments UNUSED)
{
    manager_close(manager);
}

static void help(struct manager *manager, struct bytes arguments);

static const struct command {
    const char *name;
    void (*run)(struct manager *manager, struct bytes arguments);
    const char *summary;
} commands[] = {
    {"status", status, "Counts of players and games"},
    {"stats", status, "The same as status"},
    {"games", games, "The games, open or being played"},
    {"players", players, "The players' connections"},
    {"help", help, "This list"},
    {"quit", quit, "Close this connection"},
};

static void help(struct manager *manager, struct bytes arguments UNUSED)
{
    json_t *list = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        json_array_append_new(list, json_pack("{s:s, s:s}", "name", commands[i].name, "summary",
                                              commands[i].summary));
    manager_reply(manager, json_pack("{s:o}", "commands", list));
}

void command_run(struct manager *manager, struct bytes line)
{
    struct bytes name = text_take_word(&line);

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (text_is(name, commands[i].name)) {
            commands[i].run(manager, line);
            return;
        }
    manager_refuse(manager, "unknown command %s: try help", text_quote(name).text);
}
