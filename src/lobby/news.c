/*
 * Who hears what, and when.
 *
 * Nothing is broadcast. Each player has a view of the lobby, and a visit sends the difference
 * between that view and the truth. After a change everybody is owed a visit: at once in a small
 * lobby, and in turn, at a bounded rate, in a large one. So news costs no more than that rate,
 * however many players there are and however fast things change.
 */
#include <stdlib.h>

#include "lobby/internal.h"

/* In a large lobby. */
enum {
    TICK_MS = 50,
    VISITS_PER_TICK = 125,
    MS_BETWEEN_VISITS = 1000
};

void news_init(struct news *news)
{
    TAILQ_INIT(&news->audience);
    TAILQ_INIT(&news->urgent);
}

static uint32_t player_count(const struct lobby *lobby)
{
    return lobby->news.audience_size + lobby->news.players_elsewhere;
}

static bool is_small(const struct lobby *lobby)
{
    return player_count(lobby) <= LOBBY_SMALL;
}

/* Shelves */

/* NULL for a scenario with no game. */
static struct shelf *shelf_of(struct news *news, enum shelf_kind kind, uint16_t scenario)
{
    struct shelf *shelf = &news->all;

    if (kind == SHELF_OF_SCENARIO)
        HASH_FIND(by_scenario, news->shelves_by_scenario, &scenario, sizeof scenario, shelf);
    return shelf;
}

static bool add_shelf(struct news *news, uint16_t scenario)
{
    struct shelf *shelf = calloc(1, sizeof *shelf);

    if (!shelf)
        return false;
    shelf->scenario = scenario;
    HASH_ADD(by_scenario, news->shelves_by_scenario, scenario, sizeof scenario, shelf);
    if (HASH_ADDED(by_scenario, shelf))
        return true;
    free(shelf);
    return false;
}

bool news_shelve(struct news *news, struct game *game)
{
    if (!shelf_of(news, SHELF_OF_SCENARIO, game->scenario) && !add_shelf(news, game->scenario))
        return false;
    for (enum shelf_kind kind = 0; kind < SHELF_KINDS; kind++) {
        struct shelf *shelf = shelf_of(news, kind, game->scenario);

        if (shelf->size++ == 0)
            TAILQ_INIT(&shelf->games);
        TAILQ_INSERT_TAIL(&shelf->games, game, on_shelf[kind]);
    }
    game->listed = true;
    return true;
}

void news_unshelve(struct news *news, struct game *game)
{
    for (enum shelf_kind kind = 0; kind < SHELF_KINDS; kind++) {
        struct shelf *shelf = shelf_of(news, kind, game->scenario);

        if (shelf->next_to_show == game)
            shelf->next_to_show = TAILQ_NEXT(game, on_shelf[kind]);
        TAILQ_REMOVE(&shelf->games, game, on_shelf[kind]);
        if (--shelf->size == 0 && kind == SHELF_OF_SCENARIO) {
            HASH_DELETE(by_scenario, news->shelves_by_scenario, shelf);
            free(shelf);
        }
    }
    game->listed = false;
}

/* Views */

static bool wants(const struct view *view, const struct game *game)
{
    return view->filter.mode == LIST_ALL ||
           (view->filter.mode == LIST_SCENARIO && view->filter.scenario == game->scenario);
}

static bool view_add(struct view *view, uint32_t game_id)
{
    if (view->count == view->capacity) {
        uint16_t capacity = (uint16_t)MAX(4, view->capacity * 2);
        uint32_t *games = reallocarray(view->games, capacity, sizeof *games);
        if (!games)
            return false;
        view->games = games;
        view->capacity = capacity;
    }
    view->games[view->count++] = game_id;
    return true;
}

/* False if it was not there. */
static bool view_remove(struct view *view, uint32_t game_id)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->games[i] == game_id) {
            view->games[i] = view->games[--view->count];
            return true;
        }
    return false;
}

bool news_assume_known(struct lobby *lobby, struct player *player, const struct known_games *known)
{
    player->view.version = lobby->news.version - 1;
    for (size_t i = 0; i < known->count; i++)
        if (!view_add(&player->view, known->ids[i]))
            return false;
    return true;
}

struct list_filter lobby_view_of(const struct lobby *lobby, player_id id, struct known_games *known)
{
    const struct view *view = &player_get(lobby, id)->view;

    for (known->count = 0; known->count < view->count; known->count++)
        known->ids[known->count] = view->games[known->count];
    return view->filter;
}

static void tell_removed(struct lobby *lobby, const struct player *player, uint32_t game_id)
{
    lobby_emit(lobby, LOBBY_GAME_REMOVED, player, NULL)->game.id = game_id;
}

static void show(struct lobby *lobby, struct player *player, const struct game *game)
{
    if (wants(&player->view, game) && view_add(&player->view, game->id))
        lobby_emit(lobby, LOBBY_GAME_ADDED, player, game);
}

/* Only a game that has closed, or is no longer wanted, leaves a view. Marks those that stay. */
static void prune_view(struct lobby *lobby, struct player *player)
{
    struct view *view = &player->view;
    uint16_t kept = 0;

    for (size_t i = 0; i < view->count; i++) {
        struct game *game = game_find(lobby, view->games[i]);

        if (game && game->listed && wants(view, game)) {
            game->seen_in_visit = lobby->news.visits;
            view->games[kept++] = game->id;
        } else {
            tell_removed(lobby, player, view->games[i]);
        }
    }
    view->count = kept;
}

/* False if the player hosts no game that belongs in the view. */
static bool show_own_game(struct lobby *lobby, struct player *player)
{
    struct game *game = player->game;

    if (!game || !game->listed || game->players[HOST] != player || !wants(&player->view, game))
        return false;
    if (game->seen_in_visit != lobby->news.visits)
        show(lobby, player, game);
    game->seen_in_visit = lobby->news.visits;
    return true;
}

/* In a large lobby each view goes on where the last stopped, so players see different games. */
static void fill_view(struct lobby *lobby, struct player *player)
{
    struct news *news = &lobby->news;
    struct list_filter filter = player->view.filter;
    enum shelf_kind kind = filter.mode == LIST_ALL ? SHELF_OF_ALL : SHELF_OF_SCENARIO;
    struct shelf *shelf = shelf_of(news, kind, filter.scenario);
    struct game *game = is_small(lobby) || !shelf ? NULL : shelf->next_to_show;
    uint32_t size = is_small(lobby) ? LOBBY_SMALL : lobby->config.limits.view_size;

    if (filter.mode == LIST_NONE || !shelf || shelf->size == 0)
        return;
    if (!show_own_game(lobby, player))
        size--; /* its place is kept */
    for (uint32_t left = shelf->size; left > 0 && player->view.count < size; left--) {
        if (!game)
            game = TAILQ_FIRST(&shelf->games);
        if (game->seen_in_visit != news->visits)
            show(lobby, player, game);
        game = TAILQ_NEXT(game, on_shelf[kind]);
    }
    shelf->next_to_show = game;
}

/* Visits */

static void visit(struct lobby *lobby, struct player *player, bool with_count)
{
    struct news *news = &lobby->news;
    struct view *view = &player->view;
    bool playing = player->game && player->game->state == GAME_PLAYING;

    if (view->backed_up || (playing && !is_small(lobby)))
        return;
    if (with_count && view->player_count != player_count(lobby)) {
        view->player_count = player_count(lobby);
        lobby_emit(lobby, LOBBY_PLAYER_COUNT, player, NULL)->player_count = view->player_count;
    }
    if (view->version != news->version) {
        view->version = news->version;
        news->visits++;
        prune_view(lobby, player);
        fill_view(lobby, player);
    }
}

static void owe_everybody_a_visit(struct news *news)
{
    news->unvisited = news->audience_size;
}

static void visit_out_of_turn(struct lobby *lobby, struct player *player)
{
    struct news *news = &lobby->news;

    TAILQ_REMOVE(&news->urgent, player, in_urgent);
    player->view.urgent = false;
    visit(lobby, player, is_small(lobby) || player->view.player_count == 0);
    if (player->view.player_count != player_count(lobby))
        owe_everybody_a_visit(news); /* the count waits for this player's turn */
}

static void visit_in_turn(struct lobby *lobby, struct player *player)
{
    struct news *news = &lobby->news;

    TAILQ_REMOVE(&news->audience, player, in_audience);
    TAILQ_INSERT_TAIL(&news->audience, player, in_audience);
    news->unvisited--;
    player->view.visited_ms = lobby->now.ms;
    visit(lobby, player, true);
}

uint64_t news_deadline(const struct lobby *lobby)
{
    const struct news *news = &lobby->news;

    if (news->unvisited == 0)
        return NEVER;
    if (is_small(lobby))
        return 0;
    return MAX(TAILQ_FIRST(&news->audience)->view.visited_ms + MS_BETWEEN_VISITS,
               news->next_tick_ms);
}

static bool take_turn_in_large_lobby(struct news *news, uint64_t now_ms)
{
    if (now_ms >= news->next_tick_ms) {
        news->next_tick_ms = now_ms + TICK_MS;
        news->credit = VISITS_PER_TICK;
    }
    if (news->credit == 0 ||
        now_ms < TAILQ_FIRST(&news->audience)->view.visited_ms + MS_BETWEEN_VISITS)
        return false;
    news->credit--;
    return true;
}

bool news_step(struct lobby *lobby)
{
    struct news *news = &lobby->news;

    if (!TAILQ_EMPTY(&news->urgent))
        visit_out_of_turn(lobby, TAILQ_FIRST(&news->urgent));
    else if (news->unvisited > 0 &&
             (is_small(lobby) || take_turn_in_large_lobby(news, lobby->now.ms)))
        visit_in_turn(lobby, TAILQ_FIRST(&news->audience));
    else
        return false;
    return true;
}

void news_hurry(struct lobby *lobby, struct player *player)
{
    if (player->view.urgent || player->standing != ADMITTED)
        return;
    player->view.urgent = true;
    TAILQ_INSERT_TAIL(&lobby->news.urgent, player, in_urgent);
}

void lobby_set_backed_up(struct lobby *lobby, player_id id, bool backed_up)
{
    struct player *player = player_get(lobby, id);

    if (player->view.backed_up && !backed_up)
        news_hurry(lobby, player);
    player->view.backed_up = backed_up;
}

void lobby_set_filter(struct lobby *lobby, player_id id, struct list_filter filter)
{
    struct player *player = player_get(lobby, id);

    player->view.filter = filter;
    player->view.version = lobby->news.version - 1;
    news_hurry(lobby, player);
}

/* Changes */

void news_player_arrived(struct lobby *lobby, struct player *player)
{
    struct news *news = &lobby->news;

    player->view.visited_ms = lobby->now.ms;
    TAILQ_INSERT_TAIL(&news->audience, player, in_audience);
    news->audience_size++;
    news_hurry(lobby, player);
    owe_everybody_a_visit(news);
}

void news_player_left(struct lobby *lobby, struct player *player)
{
    struct news *news = &lobby->news;

    if (player->view.urgent)
        TAILQ_REMOVE(&news->urgent, player, in_urgent);
    TAILQ_REMOVE(&news->audience, player, in_audience);
    news->audience_size--;
    if (player_count(lobby) == LOBBY_SMALL)
        news->version++; /* every view may now hold every game */
    owe_everybody_a_visit(news);
}

void lobby_set_players_elsewhere(struct lobby *lobby, uint32_t count)
{
    struct news *news = &lobby->news;
    bool was_small = is_small(lobby);

    if (count == news->players_elsewhere)
        return;
    news->players_elsewhere = count;
    if (is_small(lobby) && !was_small)
        news->version++;
    owe_everybody_a_visit(news);
}

void news_views_grew(struct lobby *lobby)
{
    lobby->news.version++;
    owe_everybody_a_visit(&lobby->news);
}

void news_game_opened(struct lobby *lobby, struct game *game)
{
    struct news *news = &lobby->news;

    news->version++;
    show(lobby, game->players[HOST], game);
    owe_everybody_a_visit(news);
}

void news_game_closed(struct lobby *lobby, struct game *game)
{
    struct news *news = &lobby->news;

    news_unshelve(news, game);
    news->version++;
    for (enum side side = HOST; side < SIDES && game->players[side]; side++) {
        struct view *view = &game->players[side]->view;

        /* Until its next visit, a view may hold a game that its filter no longer wants. */
        if (view_remove(view, game->id) || wants(view, game))
            tell_removed(lobby, game->players[side], game->id);
    }
    owe_everybody_a_visit(news);
}
