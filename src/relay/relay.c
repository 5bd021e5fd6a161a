/* The life of the relay and its tables, and the letters between its thread and the main one. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "relay/internal.h"

struct relay {
    struct relay_handlers handlers;
    struct ports *ports;
    struct mailbox *inbox;
    struct worker worker;
};

const char *drop_label(enum drop_reason reason)
{
    static const char *const labels[DROP_REASONS] = {
        [DROP_OVERSIZED] = "oversized",       [DROP_MALFORMED] = "malformed",
        [DROP_STRANGER] = "stranger",         [DROP_NO_OPPONENT] = "no_opponent",
        [DROP_SEND_FAILED] = "send_failed",   [DROP_TOO_MANY] = "datagram_limit",
        [DROP_TOO_MANY_BYTES] = "byte_limit",
    };

    return labels[reason];
}

/* On the worker's thread */

static void on_open(struct letter *letter)
{
    struct table *table = CONTAINER_OF(letter, struct table, open);

    for (size_t i = 0; i < TABLE_SEATS; i++)
        own_port_listen(&table->seats[i]);
}

static void on_start(struct letter *letter)
{
    struct table *table = CONTAINER_OF(letter, struct table, start);

    table->worker->now_ms = clock_ms();
    table->start_wanted = true;
    forward_start_if_due(table);
}

static void on_close(struct letter *letter)
{
    struct table *table = CONTAINER_OF(letter, struct table, close);

    for (size_t i = 0; i < TABLE_SEATS; i++)
        own_port_close(&table->seats[i]);
    mailbox_post(table->worker->main_inbox, &table->closed);
}

/* On the main thread */

static void table_free(struct table *table)
{
    for (size_t i = 0; i < TABLE_SEATS; i++)
        if (table->seats[i].port != 0)
            ports_release(table->relay->ports, table->seats[i].port);
    free(table);
}

static void on_started(struct letter *letter)
{
    struct table *table = CONTAINER_OF(letter, struct table, started);
    const struct relay_handlers *handlers = &table->relay->handlers;

    handlers->on_started(handlers->context, table->owner);
}

static void on_closed(struct letter *letter)
{
    struct table *table = CONTAINER_OF(letter, struct table, closed);
    const struct relay_handlers *handlers = &table->relay->handlers;

    handlers->on_closed(handlers->context, table->owner, table);
    table_free(table);
}

static bool take_ports(struct table *table)
{
    for (size_t i = 0; i < TABLE_SEATS; i++) {
        struct seat *seat = &table->seats[i];

        seat->port = ports_take(table->relay->ports, &seat->udp);
        if (seat->port == 0) {
            descriptor_close(seat->opponent->udp.fd);
            return false;
        }
    }
    return true;
}

struct table *relay_open(struct relay *relay, handle owner,
                         const struct seat_claim claims[TABLE_SEATS])
{
    struct table *table = malloc(sizeof *table);

    if (!table)
        return NULL;
    *table = (struct table){.worker = &relay->worker,
                            .relay = relay,
                            .owner = owner,
                            .open.deliver = on_open,
                            .start.deliver = on_start,
                            .close.deliver = on_close,
                            .started.deliver = on_started,
                            .closed.deliver = on_closed};
    for (size_t i = 0; i < TABLE_SEATS; i++)
        table->seats[i] = (struct seat){
            .table = table, .opponent = &table->seats[1 - i], .udp.fd = -1, .claim = claims[i]};
    if (!take_ports(table)) {
        table_free(table);
        return NULL;
    }
    mailbox_post(table->worker->thread.inbox, &table->open);
    return table;
}

void table_start(struct table *table)
{
    mailbox_post(table->worker->thread.inbox, &table->start);
}

void table_close(struct table *table)
{
    mailbox_post(table->worker->thread.inbox, &table->close);
}

uint16_t table_port(const struct table *table, size_t seat)
{
    return table->seats[seat].port;
}

static struct flow read_flow(const struct shared_flow *flow)
{
    return (struct flow){counter_get(&flow->packets), counter_get(&flow->bytes),
                         counter_get(&flow->last_ms)};
}

static struct traffic read_traffic(const struct shared_traffic *traffic)
{
    return (struct traffic){read_flow(&traffic->received), read_flow(&traffic->sent)};
}

struct traffic table_traffic(const struct table *table, size_t seat)
{
    return read_traffic(&table->seats[seat].traffic);
}

struct relay_totals relay_totals(const struct relay *relay)
{
    struct relay_totals totals = {.traffic = read_traffic(&relay->worker.traffic)};

    for (size_t i = 0; i < DROP_REASONS; i++)
        totals.drops[i] = counter_get(&relay->worker.drops[i]);
    return totals;
}

/* Finds out now, and not at the first join, if the address is not ours. */
static bool check_address(const struct in6_addr *ip, struct error *error)
{
    struct udp_socket udp;
    bool ok = udp_open(&udp, ip) && udp_bind(udp, &(struct address){.ip = *ip});

    descriptor_close(udp.fd);
    return ok || fail_errno(error, "cannot use %s for UDP (--udp-interface)", ip_format(ip).text);
}

struct relay *relay_new(struct event_base *loop, const struct relay_config *config,
                        struct error *error)
{
    if (!check_address(&config->ip, error))
        return NULL;

    struct relay *relay = calloc(1, sizeof *relay);
    if (relay) {
        relay->ports = ports_new(&config->ip, config->ports);
        relay->inbox = mailbox_new(loop);
    }
    if (!relay || !relay->ports || !relay->inbox || !loop_thread_open(&relay->worker.thread)) {
        fail_errno(error, "cannot set up the relay");
        relay_free(relay);
        return NULL;
    }
    relay->worker.main_inbox = relay->inbox;
    return relay;
}

bool relay_start(struct relay *relay, struct relay_handlers handlers, struct error *error)
{
    relay->handlers = handlers;
    return loop_thread_start(&relay->worker.thread, "relay") ||
           fail_errno(error, "cannot start the relay's thread");
}

void relay_set_limits(struct relay *relay, struct seat_limits limits)
{
    counter_set(&relay->worker.max_datagrams, limits.datagrams);
    counter_set(&relay->worker.max_bytes, limits.bytes);
}

void relay_stop(struct relay *relay)
{
    loop_thread_stop(&relay->worker.thread);
    mailbox_deliver(relay->inbox);
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    loop_thread_close(&relay->worker.thread);
    mailbox_free(relay->inbox);
    ports_free(relay->ports);
    free(relay);
}
