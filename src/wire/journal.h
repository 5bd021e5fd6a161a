/*
 * One side's account of protocol 2's numbered packets: those sent and not yet acknowledged, and how
 * many have come. The server and the library both keep one. See "Resuming" in docs/protocol-2.md.
 */
#pragma once

#include "base/buffer.h"
#include "wire/packet.h"

#define JOURNAL_WINDOW    (256 * KIB) /* Data waits while this much is unacknowledged */
#define JOURNAL_ACK_EVERY (32 * KIB)

/* Starts zeroed. Counts wrap around. */
struct journal {
    struct buffer kept; /* encoded, oldest first */
    uint32_t sent;
    uint32_t confirmed; /* by the peer */
    uint32_t received;
    uint32_t acknowledged; /* by us */
    size_t bytes_since_ack;
};

void journal_clear(struct journal *journal);

/* Keeps a numbered packet, and returns its bytes until the next change; none when out of memory. */
struct bytes journal_keep(struct journal *journal, const struct packet *packet);

/* The peer's Ack. False, and nothing changes, if the count is impossible. */
bool journal_confirm(struct journal *journal, uint32_t count);

/* What to send again to a peer who has received `count`. False if the count is impossible. */
bool journal_since(const struct journal *journal, uint32_t count, struct bytes *packets);

/* A numbered packet of `size` bytes has been handled. */
void journal_receive(struct journal *journal, size_t size);

static inline bool journal_owes_ack(const struct journal *journal)
{
    return journal->bytes_since_ack >= JOURNAL_ACK_EVERY;
}

/* An Ack for everything received. */
struct packet journal_ack(struct journal *journal);
