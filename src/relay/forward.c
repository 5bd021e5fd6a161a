/* The packet path. It takes no lock, allocates nothing and does not log. */
#include "relay/internal.h"

enum {
    START_ACTION_COPIES = 3
};

static void count(struct shared_flow *flow, size_t size, uint64_t now_ms)
{
    counter_add(&flow->packets, 1);
    counter_add(&flow->bytes, size);
    counter_set(&flow->last_ms, now_ms);
}

static void send_to(struct seat *seat, struct bytes datagram)
{
    struct worker *worker = seat->table->worker;

    if (!seat->bound) {
        count_drop(worker, DROP_NO_OPPONENT);
    } else if (!udp_send(seat->udp, datagram, &seat->path)) {
        count_drop(worker, DROP_SEND_FAILED);
    } else {
        count(&seat->traffic.sent, datagram.size, worker->now_ms);
        count(&worker->traffic.sent, datagram.size, worker->now_ms);
    }
}

static bool is_within_limits(struct seat *seat, size_t size)
{
    struct worker *worker = seat->table->worker;

    if (worker->now_ms >= seat->second.end_ms) {
        seat->second.end_ms = worker->now_ms + 1000;
        seat->second.datagrams = seat->second.bytes = 0;
    }

    bool too_many = seat->second.datagrams >= counter_get(&worker->max_datagrams);
    if (too_many || seat->second.bytes + size > counter_get(&worker->max_bytes)) {
        count_drop(worker, too_many ? DROP_TOO_MANY : DROP_TOO_MANY_BYTES);
        return false;
    }
    seat->second.datagrams++;
    seat->second.bytes += size;
    return true;
}

void forward_datagram(struct seat *seat, uint8_t *datagram, size_t size)
{
    struct worker *worker = seat->table->worker;

    count(&seat->traffic.received, size, worker->now_ms);
    count(&worker->traffic.received, size, worker->now_ms);
    if (!is_within_limits(seat, size))
        return;
    if (datagram[0] == DATAGRAM_PING) {
        datagram[0] = DATAGRAM_PONG;
        send_to(seat, (struct bytes){datagram, size});
    } else {
        send_to(seat->opponent, (struct bytes){datagram, size});
    }
}

void forward_start_if_due(struct table *table)
{
    static const uint8_t start_action[] = {DATAGRAM_START_ACTION, 0, 0, 0};

    if (!table->start_wanted || !table->seats[0].bound || !table->seats[1].bound)
        return;
    table->start_wanted = false;
    for (size_t i = 0; i < (size_t)START_ACTION_COPIES * TABLE_SEATS; i++)
        send_to(&table->seats[i % TABLE_SEATS], (struct bytes){start_action, sizeof start_action});
    if (!table->has_started)
        mailbox_post(table->worker->main_inbox, &table->started);
    table->has_started = true;
}
