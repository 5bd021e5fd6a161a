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

/* Returns why it was dropped, or DROP_REASONS. */
static enum drop_reason transmit(struct seat *seat, struct bytes datagram)
{
    struct shared_port *port = &seat->table->worker->port;

    if (!seat->claim.shared && !seat->bound)
        return DROP_NO_OPPONENT;
    if (!seat->claim.shared)
        return udp_send(seat->udp, datagram, &seat->path) ? DROP_REASONS : DROP_SEND_FAILED;
    if (!seat->bound)
        return tunnel_to_main(seat, datagram) ? DROP_REASONS : DROP_TUNNEL_FULL;
    udp_batch_add(port->udp, &port->out, datagram, &seat->path);
    return DROP_REASONS;
}

static void send_to(struct seat *seat, struct bytes datagram)
{
    struct worker *worker = seat->table->worker;
    enum drop_reason reason = transmit(seat, datagram);

    if (reason != DROP_REASONS) {
        count_drop(worker, reason);
        return;
    }
    count(&seat->traffic.sent, datagram.size, worker->now_ms);
    count(&worker->traffic.sent, datagram.size, worker->now_ms);
}

void forward_flush(struct worker *worker)
{
    if (worker->port.out.count > 0)
        counter_add(&worker->drops[DROP_SEND_FAILED],
                    udp_send_batch(worker->port.udp, &worker->port.out));
}

static bool is_within_limits(struct seat *seat, size_t size)
{
    struct worker *worker = seat->table->worker;

    if (worker->now_ms >= seat->second.end_ms) {
        seat->second.end_ms = worker->now_ms + 1000;
        seat->second.datagrams = seat->second.bytes = 0;
    }

    bool too_many = seat->second.datagrams >= counter_get(&worker->relay->max_datagrams);
    if (too_many || seat->second.bytes + size > counter_get(&worker->relay->max_bytes)) {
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

    if (datagram[0] != DATAGRAM_PING &&
        datagram[0] != (seat->table->sealed ? DATAGRAM_SEALED : DATAGRAM_DATA)) {
        count_drop(worker, DROP_MALFORMED);
        return;
    }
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

static bool is_reachable(const struct seat *seat)
{
    return seat->bound || seat->claim.shared;
}

/* Those on the shared port hear of the start by TCP, from the main thread. */
void forward_start_if_due(struct table *table)
{
    static const uint8_t start_action[] = {DATAGRAM_START_ACTION, 0, 0, 0};

    if (!table->start_wanted || !is_reachable(&table->seats[0]) || !is_reachable(&table->seats[1]))
        return;
    table->start_wanted = false;
    for (size_t i = 0; i < (size_t)START_ACTION_COPIES * TABLE_SEATS; i++)
        if (!table->seats[i % TABLE_SEATS].claim.shared)
            send_to(&table->seats[i % TABLE_SEATS],
                    (struct bytes){start_action, sizeof start_action});
    if (!table->has_started)
        mailbox_post(table->worker->relay->inbox, &table->started);
    table->has_started = true;
}
