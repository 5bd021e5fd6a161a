#include "tools/bench/contest.h"

#include <stdlib.h>

#include "tools/bench/report.h"
#include "tools/bench/turn.h"
#include "wire/cursor.h"

static bool ask(struct contest *contest, struct parcel *request, uint8_t reply_type,
                struct parcel *reply, struct error *error)
{
    return field_ask(contest->field, request, (struct bytes){&reply_type, 1}, reply, error);
}

static bool bind_own_port(struct contest *contest, struct parcel *request, struct error *error)
{
    struct parcel reply;

    request->bytes[0] = DATAGRAM_PING;
    request->size = 1;
    return ask(contest, request, DATAGRAM_PONG, &reply, error);
}

static bool bind_shared_port(struct contest *contest, struct parcel *request,
                             const struct place *place, struct error *error)
{
    struct parcel reply;

    request->bytes[0] = DATAGRAM_HELLO;
    request->size = COOKIE_DATAGRAM_SIZE;
    if (!ask(contest, request, DATAGRAM_COOKIE, &reply, error))
        return false;

    struct reader cookie = {{reply.bytes + 1, reply.size - 1}, false};
    struct bind bind = {place->seat, 1, read_number(&cookie, sizeof bind.cookie)};
    request->size = BIND_DATAGRAM_SIZE;
    return (bind_encode(&bind, place->key, request->bytes) || fail(error, "out of memory")) &&
           ask(contest, request, DATAGRAM_BOUND, &reply, error);
}

static bool seat_at_server(struct contest *contest, uint32_t player, struct error *error)
{
    const struct place *place = crowd_place(contest->crowd, player);
    struct parcel request = {.player = player, .to = plan_address(contest->plan, place->udp_port)};

    contest->contestants[player].to = request.to;
    return contest->plan->via == VIA_PROTOCOL_2 ? bind_shared_port(contest, &request, place, error)
                                                : bind_own_port(contest, &request, error);
}

/* Only the host has an allocation, so that a datagram crosses the relay once. */
static bool seat_at_turn(struct contest *contest, uint32_t player, struct error *error)
{
    struct contestant *host = &contest->contestants[player];
    struct address guest = field_address(contest->field, player ^ 1);

    if (player % 2 != 0)
        return true;
    host->to = plan_address(contest->plan, contest->plan->port);
    host->on_channel = true;
    return turn_open(contest->field, &host->to, player, &guest, &host[1].to, error);
}

static bool seat(struct contest *contest, uint32_t player, struct error *error)
{
    progress_show("Taking seats", player, contest->players);
    if (contest->crowd)
        return seat_at_server(contest, player, error);
    if (contest->plan->via == VIA_TURN)
        return seat_at_turn(contest, player, error);
    contest->contestants[player].to = field_address(contest->field, player ^ 1);
    return true;
}

bool contest_open(struct contest *contest, const struct plan *plan, struct error *error)
{
    *contest = (struct contest){.plan = plan, .players = 2 * plan->games};
    contest->contestants = calloc(contest->players, sizeof *contest->contestants);
    if (!contest->contestants)
        return fail(error, "out of memory");
    contest->field = field_new(plan, contest->players, error);
    if (!contest->field)
        return false;
    if (plan->via == VIA_PROTOCOL_0 || plan->via == VIA_PROTOCOL_2) {
        contest->crowd = crowd_new(plan, contest->players, error);
        if (!contest->crowd || !crowd_log_in(contest->crowd, error) ||
            !crowd_pair(contest->crowd, 0, plan->games, error))
            return false;
    }
    for (uint32_t player = 0; player < contest->players; player++)
        if (!seat(contest, player, error))
            return false;
    return true;
}

void contest_close(struct contest *contest)
{
    for (uint32_t player = 0; contest->field && player < contest->players; player++)
        if (contest->contestants[player].on_channel)
            turn_close(contest->field, &contest->contestants[player].to, player);
    crowd_free(contest->crowd);
    field_free(contest->field);
    free(contest->contestants);
}
