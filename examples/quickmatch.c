/* Rock, paper, scissors against whoever else runs this. */
#include <imperium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    static const char moves[] = "rps", *const results[] = {"A draw", "You win", "You lose"};
    const char *mine = argc == 6 && argv[5][0] ? strchr(moves, argv[5][0]) : NULL;
    unsigned long port = mine ? strtoul(argv[2], NULL, 10) : 0;
    struct imperium *client = port > 0 && port <= UINT16_MAX && argv[1][0] ? imperium_new() : NULL;
    int status = EXIT_FAILURE;

    if (!client) {
        fprintf(stderr, "Usage: quickmatch HOST PORT PASSWORD NAME rock|paper|scissors\n");
        return status;
    }
    imperium_set_text(client, IMPERIUM_SET_PASSWORD, argv[3]);
    imperium_set_text(client, IMPERIUM_SET_NAME, argv[4]);
    imperium_connect(client, argv[1], (uint16_t)port);
    imperium_quick_match(client, 1, "rps-1.0", IMPERIUM_UNRATED);

    for (const struct imperium_event *event; (event = imperium_poll(client, -1));) {
        if (event->type == IMPERIUM_MATCH_BEGAN) {
            printf("Playing %s\n", event->name);
            imperium_ready(client);
        } else if (event->type == IMPERIUM_MATCH_STARTED) {
            imperium_send(client, mine, 1);
        } else if (event->type == IMPERIUM_MESSAGE && event->size == 1) {
            const char *theirs = event->data[0] ? strchr(moves, event->data[0]) : NULL;
            puts(theirs ? results[(mine - theirs + 3) % 3] : "They cheat");
            status = EXIT_SUCCESS;
            imperium_close(client);
        } else if (event->type == IMPERIUM_MATCH_ENDED || event->error) {
            if (status != EXIT_SUCCESS)
                fprintf(stderr, "No game: %s\n", event->text);
            imperium_close(client);
        }
    }
    imperium_free(client);
    return status;
}
