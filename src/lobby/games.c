/* A game's life: open, seating, playing, gone. */
#include <stdlib.h>

#include "lobby/internal.h"

struct game *game_find(const struct lobby *lobby, uint32_t id)
{
    struct game *game;

    HASH_FIND(by_id, lobby->games_by_id, &id, sizeof id, game);
    return game;
}

void game_describe(const struct game *game, struct game_info *info)
{
    *info = (struct game_info){.id = game->id,
                               .scenario = game->scenario,
                               .created = game->created,
                               .started = game->started};
    for (enum side side = HOST; side < SIDES && game->players[side]; side++) {
        const struct player *player = game->players[side];

        info->players[side].owner = player->owner;
        info->players[side].number = player->number;
        info->players[side].ready = player->ready;
        bytes_to_string(bytes_of(player->name), info->players[side].name, LOBBY_NAME_SIZE);
    }
}

static void seat(struct game *game, enum side side, struct player *player)
{
    game->players[side] = player;
    player->game = game;
}

static void unseat(struct game *game, enum side side)
{
    struct player *player = game->players[side];

    if (!player)
        return;
    game->players[side] = NULL;
    player->game = NULL;
    player->ready = false;
}

void game_free(struct lobby *lobby, struct game *game)
{
    unseat(game, HOST);
    unseat(game, GUEST);
    if (HASH_ADDED(by_id, game))
        HASH_DELETE(by_id, lobby->games_by_id, game);
    if (game->self != NO_HANDLE)
        handle_remove(&lobby->games, game->self);
    free(game);
}

/* Ids start again after 2^32 games, when a very old game may still hold one. */
static uint32_t unused_id(const struct lobby *lobby)
{
    uint32_t id;

    do
        id = lobby->config.next_game_id(lobby->config.context);
    while (game_find(lobby, id));
    return id;
}

static enum lobby_result game_new(struct lobby *lobby, struct player *host, uint16_t scenario)
{
    uint32_t id = unused_id(lobby);
    if (id == 0)
        return LOBBY_NO_GAME_ID;

    struct game *game = malloc(sizeof *game);
    if (!game)
        return LOBBY_NO_MEMORY;
    *game = (struct game){.id = id, .scenario = scenario, .created = lobby->now.unix_time};
    game->self = handle_add(&lobby->games, game);
    HASH_ADD(by_id, lobby->games_by_id, id, sizeof game->id, game);
    if (game->self == NO_HANDLE || !HASH_ADDED(by_id, game)) {
        game_free(lobby, game);
        return LOBBY_NO_MEMORY;
    }
    seat(game, HOST, host);
    return LOBBY_OK;
}

enum lobby_result lobby_announce(struct lobby *lobby, player_id host, uint16_t scenario)
{
    struct player *player = player_get(lobby, host);
    enum lobby_result result = player->game ? LOBBY_HAS_GAME : game_new(lobby, player, scenario);

    if (result == LOBBY_OK) {
        lobby_emit(lobby, LOBBY_ANNOUNCED, player, player->game);
        news_game_opened(lobby, player->game);
    }
    return result;
}

/* Every way to pair two players ends here. */
static void pair(struct lobby *lobby, struct game *game, struct player *guest)
{
    seat(game, GUEST, guest);
    game->state = GAME_SEATING;
    lobby_emit(lobby, LOBBY_SEATS_WANTED, NULL, game);
}

static void unpair(struct lobby *lobby, struct game *game)
{
    lobby_emit(lobby, LOBBY_JOIN_FAILED, game->players[GUEST], game);
    unseat(game, GUEST);
    game->state = GAME_OPEN;
}

enum lobby_result lobby_join(struct lobby *lobby, player_id guest, uint32_t game_id)
{
    struct player *player = player_get(lobby, guest);
    struct game *game = game_find(lobby, game_id);

    if (player->game)
        return LOBBY_HAS_GAME;
    if (!game || game->state != GAME_OPEN) {
        news_hurry(lobby, player);
        return game ? LOBBY_GAME_FULL : LOBBY_NO_SUCH_GAME;
    }
    pair(lobby, game, player);
    return LOBBY_OK;
}

static struct game *find_seating(const struct lobby *lobby, uint32_t game_id)
{
    struct game *game = game_find(lobby, game_id);

    return game && game->state == GAME_SEATING ? game : NULL;
}

bool lobby_seats_opened(struct lobby *lobby, uint32_t game_id)
{
    struct game *game = find_seating(lobby, game_id);

    if (!game)
        return false;
    game->state = GAME_PLAYING;
    game->started = lobby->now.unix_time;
    lobby->matches++;
    lobby_emit(lobby, LOBBY_MATCH_BEGAN, NULL, game);
    news_game_closed(lobby, game);
    return true;
}

void lobby_seats_refused(struct lobby *lobby, uint32_t game_id)
{
    struct game *game = find_seating(lobby, game_id);

    if (game)
        unpair(lobby, game);
}

void lobby_ready(struct lobby *lobby, player_id id)
{
    struct player *player = player_get(lobby, id);
    struct game *game = player->game;

    if (!game || game->state != GAME_PLAYING)
        return;
    player->ready = true;
    if (game->players[HOST]->ready && game->players[GUEST]->ready)
        lobby_emit(lobby, LOBBY_MATCH_READY, NULL, game);
}

static void end_match(struct lobby *lobby, struct game *game, enum side by, enum reason reason)
{
    struct lobby_event *event = lobby_emit(lobby, LOBBY_MATCH_ENDED, NULL, game);

    /* The wall clock may have been set back during the match. */
    event->game.ended = MAX(lobby->now.unix_time, game->started);
    event->ended_by = by;
    event->reason = reason;
    lobby->matches--;
    news_hurry(lobby, game->players[HOST]);
    news_hurry(lobby, game->players[GUEST]);
    game_free(lobby, game);
}

void game_abandon(struct lobby *lobby, struct player *player, enum reason reason)
{
    struct game *game = player->game;
    enum side side = game->players[HOST] == player ? HOST : GUEST;

    if (game->state == GAME_PLAYING) {
        end_match(lobby, game, side, reason);
        return;
    }
    if (game->state == GAME_SEATING)
        unpair(lobby, game);
    if (side == HOST) {
        news_game_closed(lobby, game);
        game_free(lobby, game);
    }
}

enum lobby_result lobby_leave(struct lobby *lobby, player_id id, enum reason reason)
{
    struct player *player = player_get(lobby, id);

    if (!player->game)
        return LOBBY_NO_GAME;
    game_abandon(lobby, player, reason);
    return LOBBY_OK;
}

bool lobby_game_of(const struct lobby *lobby, player_id id, struct game_info *info)
{
    const struct game *game = player_get(lobby, id)->game;

    if (game)
        game_describe(game, info);
    return game != NULL;
}

bool lobby_next_game(const struct lobby *lobby, uint32_t *cursor, struct game_info *info)
{
    const struct game *game = handle_next(&lobby->games, cursor);

    if (game)
        game_describe(game, info);
    return game != NULL;
}
