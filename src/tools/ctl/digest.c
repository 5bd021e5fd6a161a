#include "tools/ctl/digest.h"

#include "base/util.h"

/* Removes a member, and returns it. An absent one is null. */
static json_t *take(json_t *object, const char *key)
{
    json_t *value = json_incref(json_object_get(object, key));

    json_object_del(object, key);
    return value ? value : json_null();
}

static json_int_t take_number(json_t *object, const char *key)
{
    json_int_t number = json_integer_value(json_object_get(object, key));

    json_object_del(object, key);
    return number;
}

/* Puts the members of `first`, which it takes over, before those of `object`. */
static void prepend(json_t *object, json_t *first)
{
    if (json_object_update_missing(first, object) == 0) {
        json_object_clear(object);
        json_object_update(object, first);
    }
    json_decref(first);
}

static void digest_status(json_t *status)
{
    json_t *version = json_sprintf("%d.%d.%d", (int)take_number(status, "majorVersion"),
                                   (int)take_number(status, "minorVersion"),
                                   (int)take_number(status, "extraVersion"));

    prepend(status, json_pack("{s:o}", "version", version));
}

static const char *game_state(const json_t *game)
{
    if (json_integer_value(json_object_get(game, "ended")))
        return "ended";
    return json_string_length(json_object_get(game, "playerName2")) ? "playing" : "open";
}

/* A link that is unknown stays null. */
static void digest_link(json_t *game, const char *key)
{
    const json_t *link = json_object_get(game, key);
    const char *route = json_string_value(json_object_get(link, "route"));

    if (json_is_true(json_object_get(link, "away")))
        json_object_set_new(game, key, json_string("away"));
    else if (route)
        json_object_set_new(game, key,
                            json_sprintf("%s %.0f ms, %.1f%% lost", route,
                                         json_number_value(json_object_get(link, "roundTripMs")),
                                         json_number_value(json_object_get(link, "lossPercent"))));
}

static void digest_game(json_t *game)
{
    const char *state = game_state(game);

    json_object_del(game, "playerId1");
    json_object_del(game, "playerId2");
    json_object_del(game, "ended");
    digest_link(game, "link1");
    digest_link(game, "link2");
    prepend(game, json_pack("{s:o, s:s, s:o, s:o, s:o}", "id", take(game, "id"), "state", state,
                            "scenario", take(game, "scenarioId"), "host", take(game, "playerName1"),
                            "guest", take(game, "playerName2")));
}

static const char *player_state(const json_t *player)
{
    const json_t *game = json_object_get(player, "game");

    if (!json_integer_value(json_object_get(player, "isLoggedIn")))
        return "connecting";
    if (!game)
        return "lobby";
    return strcmp(game_state(game), "open") == 0 ? "waiting" : game_state(game);
}

static void digest_player(json_t *player)
{
    const char *state = player_state(player);
    json_t *game = take(player, "game");

    json_object_del(player, "isLoggedIn");
    prepend(player, json_pack("{s:o, s:o, s:s, s:o, s:b}", "id", take(player, "id"), "name",
                              take(player, "name"), "state", state, "game", take(game, "id"),
                              "ready", take_number(player, "isReadyToStart") != 0));
    json_decref(game);
}

static void digest_each(json_t *list, const char *telltale, void (*digest)(json_t *item))
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_object_get(json_array_get(list, i), telltale))
            digest(json_array_get(list, i));
}

void digest_reply(json_t *reply)
{
    if (json_object_get(reply, "majorVersion"))
        digest_status(reply);
    digest_each(json_object_get(reply, "games"), "playerName1", digest_game);
    digest_each(json_object_get(reply, "players"), "isLoggedIn", digest_player);

    /* The exit status and standard error tell these. */
    json_object_del(reply, "ok");
    if (json_object_get(reply, "error")) {
        json_object_del(reply, "error");
        json_object_del(reply, "code");
    }
}
