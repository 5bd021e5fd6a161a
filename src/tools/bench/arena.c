#include "tools/bench/arena.h"

#include <stdlib.h>

#include "tools/bench/report.h"
#include "tools/bench/turn.h"
#include "wire/cursor.h"

static bool ask(struct arena *arena, struct parcel *request, uint8_t reply_type,
                struct parcel *reply, struct error *error)
{
    return field_ask(arena->field, request, (struct bytes){&reply_type, 1}, reply, error);
}

static bool bind_own_port(struct arena *arena, struct parcel *request, struct error *error)
{
    struct parcel reply;

    request->bytes[0] = DATAGRAM_PING;
    request->size = 1;
    return ask(arena, request, DATAGRAM_PONG, &reply, error);
}

static bool bind_shared_port(struct arena *arena, struct parcel *request, const struct place *place,
                             struct error *error)
{
    struct parcel reply;

    request->bytes[0] = DATAGRAM_HELLO;
    request->size = COOKIE_DATAGRAM_SIZE;
    if (!ask(arena, request, DATAGRAM_COOKIE, &reply, error))
        return false;

    struct reader cookie = {{reply.bytes + 1, reply.size - 1}, false};
    struct bind bind = {place->seat, 1, read_number(&cookie, sizeof bind.cookie)};
    request->size = BIND_DATAGRAM_SIZE;
    return (bind_encode(&bind, place->key, request->bytes) || fail(error, "out of memory")) &&
           ask(arena, request, DATAGRAM_BOUND, &reply, error);
}

static bool seat_at_server(struct arena *arena, uint32_t player, struct error *error)
{
    const struct place *place = crowd_place(arena->crowd, player);
    struct parcel request = {.player = player, .to = plan_address(arena->plan, place->udp_port)};

    arena->contestants[player].to = request.to;
    return arena->plan->via == VIA_PROTOCOL_2 ? bind_shared_port(arena, &request, place, error)
                                              : bind_own_port(arena, &request, error);
}

/* Only the host has an allocation, so that a datagram crosses the relay once. */
static bool seat_at_turn(struct arena *arena, uint32_t player, struct error *error)
{
    struct contestant *host = &arena->contestants[player];
    struct address guest = field_address(arena->field, player ^ 1);

    if (player % 2 != 0)
        return true;
    host->to = plan_address(arena->plan, arena->plan->port);
    host->on_channel = true;
    return turn_open(arena->field, &host->to, player, &guest, &host[1].to, error);
}

static bool seat(struct arena *arena, uint32_t player, struct error *error)
{
    progress_show("Taking seats", player, arena->players);
    if (arena->crowd)
        return seat_at_server(arena, player, error);
    if (arena->plan->via == VIA_TURN)
        return seat_at_turn(arena, player, error);
    arena->contestants[player].to = field_address(arena->field, player ^ 1);
    return true;
}

bool arena_open(struct arena *arena, const struct plan *plan, struct error *error)
{
    *arena = (struct arena){.plan = plan, .players = 2 * plan->games};
    arena->contestants = calloc(arena->players, sizeof *arena->contestants);
    if (!arena->contestants)
        return fail(error, "out of memory");
    arena->field = field_new(plan, arena->players, error);
    if (!arena->field)
        return false;
    if (plan->via == VIA_PROTOCOL_0 || plan->via == VIA_PROTOCOL_2) {
        arena->crowd = crowd_new(plan, arena->players, error);
        if (!arena->crowd || !crowd_log_in(arena->crowd, error) ||
            !crowd_pair(arena->crowd, 0, plan->games, error))
            return false;
    }
    for (uint32_t player = 0; player < arena->players; player++)
        if (!seat(arena, player, error))
            return false;
    return true;
}

void arena_close(struct arena *arena)
{
    for (uint32_t player = 0; arena->field && player < arena->players; player++)
        if (arena->contestants[player].on_channel)
            turn_close(arena->field, &arena->contestants[player].to, player);
    crowd_free(arena->crowd);
    field_free(arena->field);
    free(arena->contestants);
}
