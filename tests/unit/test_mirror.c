/* The lobby as one node's share of a cluster. */
#include "lobby_fixture.h"

enum {
    NODE = 3,
    OTHER_NODE = 4,
    GAME = 9000,
    INVITE = 77,
    REST_MS = 1000
};

static const struct offer wish = {.kind = OFFER_SEARCH, .scenario = 7};

static void mirror(uint8_t node, struct offer offer)
{
    lobby_mirror(lobby, node, &offer);
    drain();
}

static struct offer game_offer(uint32_t id)
{
    return (struct offer){
        .kind = OFFER_GAME, .key = id, .name = BYTES("far"), .scenario = 7, .game_id = id};
}

static struct offer search_by(const char *name)
{
    struct offer offer = wish;

    offer.key = 1;
    offer.name = bytes_of(name);
    return offer;
}

static void search(const struct client *client)
{
    ck_assert_int_eq(lobby_search(lobby, client->id, &wish), NOT_REFUSED);
    drain();
}

static bool is_offered(const struct client *client)
{
    struct offer offer;

    return lobby_offer_of(lobby, client->id, &offer);
}

TEST(mirror, a_game_elsewhere_is_listed_but_not_ours)
{
    struct game_info game;
    uint32_t cursor = 0;

    open_lobby(1);
    mirror(NODE, game_offer(GAME));
    mirror(NODE, game_offer(GAME));
    assert_heard(&clients[0], "added");
    ck_assert(lobby_joinable(lobby, GAME, NO_INVITE, &game) && game.elsewhere && game.node == NODE);
    ck_assert_int_eq(join(&clients[0], GAME), REFUSED_NO_SUCH_GAME);
    ck_assert(!lobby_next_game(lobby, &cursor, &game));
    ck_assert_uint_eq(lobby_counts(lobby).open_games, 0);
    ck_assert_int_eq(lobby_check_name(lobby, BYTES("far")), NOT_REFUSED);

    mirror(OTHER_NODE, (struct offer){.key = GAME});
    assert_heard(&clients[0], "");
    mirror(NODE, (struct offer){.key = GAME});
    assert_heard(&clients[0], "removed");
}

TEST(mirror, a_private_game_is_found_only_by_its_invite)
{
    struct offer offer = game_offer(GAME);
    struct game_info game;

    open_lobby(1);
    offer.invite = INVITE;
    mirror(NODE, offer);
    assert_heard(&clients[0], "");
    ck_assert(!lobby_joinable(lobby, GAME, NO_INVITE, &game));
    ck_assert(lobby_joinable(lobby, 0, INVITE, &game) && game.id == GAME);
}

TEST(mirror, bad_offers_change_nothing)
{
    open_lobby(2);

    uint32_t ours = announce(&clients[1]);
    struct offer bad[] = {game_offer(0), game_offer(ours), game_offer(GAME), game_offer(GAME),
                          search_by("far")};
    static const uint8_t build[LOBBY_MAX_BUILD + 1];

    bad[2].name = BYTES("two\nlines");
    bad[3].kind = OFFER_SEARCH + 1;
    bad[4].build = (struct bytes){build, sizeof build};
    assert_heard(&clients[0], "added");
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        mirror(NODE, bad[i]);
    lobby_doubt_offers(lobby, NODE);
    lobby_forget_doubted(lobby, NODE);
    drain();
    assert_heard(&clients[0], "");
    ck_assert_uint_eq(lobby_counts(lobby).open_games, 1);
    ck_assert_int_eq(join(&clients[0], ours), NOT_REFUSED);
}

TEST(mirror, any_number_of_doubted_offers_go_at_once)
{
    open_lobby(1);
    mirror(OTHER_NODE, game_offer(GAME - 1));
    for (uint32_t id = GAME; id < GAME + 5000; id++)
        mirror(NODE, game_offer(id));
    lobby_doubt_offers(lobby, NODE);
    mirror(NODE, game_offer(GAME + 4999));
    lobby_forget_doubted(lobby, NODE);
    drain();
    ck_assert_uint_eq(clients[0].view_size, 2);
    ck_assert(sees(&clients[0], GAME - 1) && sees(&clients[0], GAME + 4999));
    lobby_free(lobby);
}

TEST(mirror, players_elsewhere_are_counted)
{
    open_lobby(2);
    lobby_set_players_elsewhere(lobby, 1000);
    let_news_settle();
    ck_assert_uint_eq(clients[1].player_count, 1002);
    ck_assert_uint_eq(lobby_counts(lobby).players, 2);
}

TEST(mirror, an_open_game_is_offered_until_it_begins)
{
    struct offer offer;

    open_lobby(2);
    lobby_share_offers(lobby);

    uint32_t id = announce(&clients[0]);
    assert_heard(&clients[0], "announced added offer");
    ck_assert(lobby_offer_of(lobby, clients[0].id, &offer));
    ck_assert(offer.kind == OFFER_GAME && offer.game_id == id && offer.scenario == 7);
    assert_bytes(offer.name, "p0");
    join(&clients[1], id);
    assert_heard(&clients[0], "began removed offer");
    ck_assert(!is_offered(&clients[0]) && !is_offered(&clients[1]));
    leave(&clients[0]);
    assert_heard(&clients[0], "ended");
}

TEST(mirror, a_search_is_offered_only_while_it_waits)
{
    open_lobby(3);
    lobby_share_offers(lobby);
    search(&clients[0]);
    assert_heard(&clients[0], "offer");
    for (int away = 1; away >= 0; away--) {
        lobby_set_away(lobby, clients[0].id, away);
        drain();
        assert_heard(&clients[0], "offer");
        ck_assert(is_offered(&clients[0]) == !away);
    }
    search(&clients[1]);
    assert_heard(&clients[0], "began offer");
    assert_heard(&clients[1], "began");
    search(&clients[2]);
    depart(&clients[2]);
    assert_heard(&clients[2], "offer offer");
}

/* Whether a searcher here goes to meet one of that name. */
static bool goes_to(struct client *client, const char *name)
{
    client->sent_to = 0;
    search(client);
    mirror(NODE, search_by(name));
    mirror(NODE, (struct offer){.key = 1});
    leave(client);
    return client->sent_to == NODE;
}

TEST(mirror, of_two_who_fit_exactly_one_travels)
{
    static const char *const names[] = {"p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7"};

    open_lobby(8);
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < i; j++)
            ck_assert(goes_to(&clients[i], names[j]) != goes_to(&clients[j], names[i]));
}

TEST(mirror, a_search_elsewhere_that_never_comes_keeps_nobody_apart)
{
    open_lobby(2);

    bool second_goes = goes_to(&clients[1], "p0");
    struct client *traveller = &clients[second_goes];

    traveller->heard[0] = '\0';
    mirror(NODE, search_by(second_goes ? "p0" : "p1"));
    search(traveller);
    assert_heard(traveller, "elsewhere");
    ck_assert(!is_offered(traveller));

    lobby_set_away(lobby, traveller->id, false);
    pass_time(REST_MS - 1);
    assert_heard(traveller, "");
    pass_time(1);
    assert_heard(traveller, "elsewhere");

    lobby_set_away(lobby, traveller->id, false);
    search(&clients[!second_goes]);
    assert_heard(traveller, "began");
    ck_assert_uint_eq(lobby_counts(lobby).searches, 0);
}

TEST(mirror, a_carried_match_replaces_the_offer_and_waits_only_for_the_guest)
{
    struct client *host = &clients[1];
    struct lobby_login login = {.name = BYTES("far"), .owner = 2, .stand_in = true};

    open_lobby(1);
    mirror(NODE, game_offer(GAME));
    ck_assert_int_eq(lobby_login(lobby, &login, &host->id), NOT_REFUSED);
    ck_assert_int_eq(
        lobby_carry(lobby, host->id, clients[0].id, &(struct game_info){.id = GAME, .scenario = 7}),
        NOT_REFUSED);
    drain();
    mirror(NODE, game_offer(GAME));
    lobby_ready(lobby, clients[0].id);
    drain();
    assert_heard(&clients[0], "added began removed ready");

    struct lobby_counts counts = lobby_counts(lobby);
    ck_assert(counts.players == 1 && counts.carried == 1 && counts.open_games == 0);
    depart(host);
    assert_heard(&clients[0], "ended");
    ck_assert_uint_eq(lobby_counts(lobby).carried, 0);
}
