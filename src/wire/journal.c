#include "wire/journal.h"

void journal_clear(struct journal *journal)
{
    buffer_clear(&journal->kept);
    *journal = (struct journal){0};
}

struct bytes journal_keep(struct journal *journal, const struct packet *packet)
{
    size_t size = packet_size(packet);
    uint8_t *room = buffer_reserve(&journal->kept, size);

    if (!room)
        return (struct bytes){0};
    packet_encode(packet, room);
    buffer_commit(&journal->kept, size);
    journal->sent++;
    return (struct bytes){room, size};
}

bool journal_since(const struct journal *journal, uint32_t count, struct bytes *packets)
{
    struct frame frame;

    if (count - journal->confirmed > journal->sent - journal->confirmed)
        return false;
    *packets = buffer_bytes(&journal->kept);
    for (uint32_t number = journal->confirmed; number != count; number++) {
        frame_parse(*packets, &frame);
        *packets = bytes_after(*packets, frame.size);
    }
    return true;
}

bool journal_confirm(struct journal *journal, uint32_t count)
{
    struct bytes rest;

    if (!journal_since(journal, count, &rest))
        return false;
    buffer_consume(&journal->kept, journal->kept.size - rest.size);
    journal->confirmed = count;
    return true;
}

void journal_receive(struct journal *journal, size_t size)
{
    journal->received++;
    journal->bytes_since_ack += size;
}

struct packet journal_ack(struct journal *journal)
{
    journal->acknowledged = journal->received;
    journal->bytes_since_ack = 0;
    return (struct packet){.type = PACKET_ACK, .ack = {journal->received}};
}
