/* arena: the game's client, for a person at a terminal or for a bot. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/bot.h"
#include "client/screen.h"

static void tick(struct player *player, struct controls *controls)
{
    if (player->options.bot) {
        player_tick(player, bot_think(player));
        if (print_wanted) {
            print_wanted = false;
            objects_print(player->world, stdout);
        }
    } else {
        controls_read(controls, player);
        player_tick(player, controls_take_intent(controls));
        screen_draw(player, controls);
    }
}

static void play(struct player *player)
{
    struct pollfd watched = {imperium_descriptor(player->client), POLLIN, 0};
    struct controls controls = {0};

    for (int64_t due_ms = now_ms(); player->state != GONE;) {
        poll(&watched, 1, sooner(wait_for(due_ms), player->client));
        if (stop_wanted)
            player_leave(player);
        player_poll(player);
        if (take_tick(&due_ms))
            tick(player, &controls);
    }
}

int main(int argc, char **argv)
{
    static struct player player;
    char name[32];

    options_parse(&player.options, argc, argv, true);
    snprintf(name, sizeof name, "%s %d", player.options.bot ? "bot" : "player", getpid());
    if (!player.options.name)
        player.options.name = name;
    if (player.options.bot)
        setvbuf(stdout, NULL, _IOLBF, 0);
    catch_signals();
    if (!player_start(&player)) {
        failed(&player.failure, "Out of memory");
    } else if (player.options.bot) {
        play(&player);
    } else if (screen_open(&player.failure)) {
        play(&player);
        screen_close();
    }
    player_clear(&player);
    if (player.failure.text[0])
        fprintf(stderr, "%s\n", player.failure.text);
    return player.failure.text[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}
