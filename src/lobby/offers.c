/*
 * This node's offers, for the other nodes. A change is reported only when the lobby has nothing
 * else to do about it, so they never hear of a search that is paired here at once.
 */
#include "lobby/internal.h"

void lobby_share_offers(struct lobby *lobby)
{
    lobby->offers.shared = true;
}

bool lobby_offer_of(const struct lobby *lobby, player_id id, struct offer *offer)
{
    const struct player *player = player_get(lobby, id);
    const struct game *game = player->game;
    bool stands = player->standing == ADMITTED;

    *offer = (struct offer){.key = player->owner, .name = bytes_of(player->name)};
    if (player->search)
        return search_describe(lobby, player->search, offer) && stands;
    if (!game || game->players[HOST] != player || game->kind == GAME_QUICK ||
        game->state == GAME_PLAYING)
        return false;
    offer->kind = OFFER_GAME;
    offer->scenario = game->scenario;
    offer->game_id = game->id;
    offer->invite = game->invite;
    return stands;
}

void offer_changed(struct lobby *lobby, struct player *player)
{
    if (!lobby->offers.shared || player->standing != ADMITTED || player->offer_changed)
        return;
    player->offer_changed = true;
    TAILQ_INSERT_TAIL(&lobby->offers.changed, player, in_changed);
}

static void report(struct lobby *lobby, struct player *player, bool offered)
{
    if (player->offer_changed)
        TAILQ_REMOVE(&lobby->offers.changed, player, in_changed);
    if (offered || player->offered)
        lobby_emit(lobby, LOBBY_OFFER_CHANGED, player, NULL);
    player->offer_changed = false;
    player->offered = offered;
}

void offer_withdraw(struct lobby *lobby, struct player *player)
{
    report(lobby, player, false);
}

bool offers_step(struct lobby *lobby)
{
    struct player *player = TAILQ_FIRST(&lobby->offers.changed);
    struct offer offer;

    if (player)
        report(lobby, player, lobby_offer_of(lobby, player->id, &offer));
    return player != NULL;
}
