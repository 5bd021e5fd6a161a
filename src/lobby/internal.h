/* What the lobby's own files share. */
#pragma once

#include <bsd/sys/tree.h>
#include <sys/queue.h>

#include "base/hash.h"
#include "lobby/lobby.h"

/* The ids of the open games that a player has been told of. */
struct view {
    uint32_t *games;
    uint16_t count;
    uint16_t capacity;
    uint32_t player_count; /* as last told; 0 before that */
    uint64_t version;      /* of the list of games, when the view was last brought up to date */
    uint64_t visited_ms;
    struct list_filter filter;
    bool urgent;
    bool backed_up;
};

struct player {
    player_id id;
    handle owner;
    uint64_t number;
    bool admitted;
    bool ready;
    bool lacks_map;
    struct game *game;
    struct search *search;
    struct view view;
    TAILQ_ENTRY(player) in_audience;
    TAILQ_ENTRY(player) in_urgent;
    UT_hash_handle by_name;
    char name[];
};

/* A listed game stands on two shelves. */
enum shelf_kind {
    SHELF_OF_ALL,
    SHELF_OF_SCENARIO,
    SHELF_KINDS
};

struct game {
    handle self;
    uint32_t id;
    uint16_t scenario;
    enum game_kind kind;
    enum game_state state;
    uint64_t invite;
    int64_t created;
    int64_t started;
    struct player *players[SIDES];
    bool listed;
    uint64_t seen_in_visit;
    TAILQ_ENTRY(game) on_shelf[SHELF_KINDS];
    UT_hash_handle by_id;
    UT_hash_handle by_invite;
};

/* Open games, oldest first. Starts zeroed. */
struct shelf {
    TAILQ_HEAD(, game) games;
    struct game *next_to_show; /* in a large lobby; NULL for the first */
    uint32_t size;
};

struct news {
    TAILQ_HEAD(, player) audience; /* everybody admitted, the longest unvisited first */
    TAILQ_HEAD(, player) urgent;
    uint32_t audience_size;
    uint64_t version;
    uint64_t visits;
    uint32_t unvisited; /* visits until everybody has heard of the last change */
    uint32_t credit;    /* visits left in this tick */
    uint64_t next_tick_ms;
    struct shelf all;
    struct shelf by_scenario[UINT16_MAX + 1]; /* only those in use take memory */
};

struct searches {
    RB_HEAD(by_rating, search) by_rating;
    RB_HEAD(by_age, search) by_age;
    RB_HEAD(by_due, search) by_due;
    uint64_t begun;
    uint32_t count;
    uint64_t retry_ms;
};

/* One visit can replace a whole view. A command queues far fewer events than that. */
enum {
    MAX_EVENTS = 2 * LOBBY_MAX_VIEW + 16
};

struct lobby {
    struct lobby_config config;
    struct moment now;
    struct handle_table players;
    struct handle_table games;
    struct player *players_by_name;
    struct game *games_by_id;
    struct game *games_by_invite;
    uint32_t matches;
    struct searches searches;
    struct news news;
    uint32_t events_queued;
    uint32_t events_taken;
    struct lobby_event events[MAX_EVENTS];
};

/* lobby.c. `to` and `game` may be NULL. */
struct lobby_event *lobby_emit(struct lobby *lobby, enum lobby_event_kind kind,
                               const struct player *to, const struct game *game);

/* players.c */
struct player *player_get(const struct lobby *lobby, player_id id);
void player_free(struct lobby *lobby, struct player *player);

/* games.c */
struct game *game_find(const struct lobby *lobby, uint32_t id);
void game_describe(const struct game *game, struct game_info *info);
void game_abandon(struct lobby *lobby, struct player *player, enum reason reason);
void game_free(struct lobby *lobby, struct game *game);

/* Makes an unlisted game for two free players. Fails with REFUSED_TOO_OFTEN or REFUSED_NO_ROOM. */
enum refusal game_for_pair(struct lobby *lobby, struct player *host, struct player *guest,
                           uint16_t scenario);

/* search.c */
void search_end(struct lobby *lobby, struct player *player);

/* Pairs two who fit by now. False if there are none. */
bool search_step(struct lobby *lobby);
uint64_t search_deadline(const struct lobby *lobby);

/* news.c */
void news_init(struct news *news);
void news_player_arrived(struct lobby *lobby, struct player *player);
void news_player_left(struct lobby *lobby, struct player *player);

/* Both tell the game's own players at once, and the others in their turn. */
void news_game_opened(struct lobby *lobby, struct game *game);
void news_game_closed(struct lobby *lobby, struct game *game);

/* Brings this player up to date out of turn. */
void news_hurry(struct lobby *lobby, struct player *player);

/* Visits one player whose turn has come, which may queue events. False if there is none. */
bool news_step(struct lobby *lobby);
uint64_t news_deadline(const struct lobby *lobby);
