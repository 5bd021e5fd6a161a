/* Stands in for relay/relay.h. It carries no datagrams, answers late, and runs out of ports. */
#include "relay/relay.h"

#include <errno.h>
#include <stdlib.h>

#include "simulation/chance.h"
#include "simulation/doubles/loop.h"
#include "simulation/report.h"
#include "simulation/world.h"

struct table {
    handle self;
    handle owner;
    struct account *account;
    struct event *answer;
    bool start_wanted;
    bool started;
};

static struct relay_handlers the_handlers;
static struct handle_table tables;

static void answer(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct table *table = argument;

    if (table->start_wanted && !table->started) {
        table->started = true;
        the_handlers.on_started(the_handlers.context, table->owner);
    }
    if (table->account->over) {
        ledger_await_record(table->account);
        the_handlers.on_closed(the_handlers.context, table->owner, table);
        handle_remove(&tables, table->self);
        event_free(table->answer);
        free(table);
    }
}

bool relay_start(struct relay *relay UNUSED, struct event_base *loop UNUSED,
                 struct relay_handlers handlers, struct error *error UNUSED)
{
    the_handlers = handlers;
    return true;
}

void relay_stop(struct relay *relay UNUSED)
{
    struct table *table;

    for (uint32_t cursor = 0; (table = handle_next(&tables, &cursor));) {
        expect(table->account->over, "the relay is stopped with a table open");
        answer(-1, EV_TIMEOUT, table);
    }
    handle_table_clear(&tables);
}

struct table *relay_open(struct relay *relay UNUSED, handle owner,
                         const struct seat_claim claims[TABLE_SEATS] UNUSED, bool sealed UNUSED)
{
    if (one_in(world.mishap_odds)) {
        tally->seen[SAW_NO_PORT]++;
        errno = EADDRINUSE;
        return NULL;
    }

    struct table *table = malloc(sizeof *table);
    expect(table, "out of memory");
    *table = (struct table){.self = handle_add(&tables, table),
                            .owner = owner,
                            .account = ledger_open(),
                            .answer = evtimer_new(NULL, answer, table)};
    return table;
}

void table_start(struct table *table)
{
    expect(!table->account->over, "a table is started after its close");
    table->start_wanted = true;
    timer_after(table->answer, random_below(world.delay_ms));
}

void table_close(struct table *table)
{
    ledger_close(table->account);
    timer_after(table->answer, random_below(world.delay_ms));
}

uint16_t table_port(const struct table *table, size_t seat)
{
    return ledger_port(table->account, seat);
}

uint32_t table_seat_id(const struct table *table, size_t seat)
{
    return table_port(table, seat);
}

struct traffic table_traffic(const struct table *table UNUSED, size_t seat UNUSED)
{
    return (struct traffic){0};
}

void relay_set_limits(struct relay *relay UNUSED, struct seat_limits limits UNUSED)
{
}

struct relay_totals relay_totals(const struct relay *relay UNUSED)
{
    return (struct relay_totals){0};
}
