/*
 * Datagrams of both protocols, into the relay. At the start, party 0 (protocol 0) is in a match
 * with party 1 (protocol 2), and parties 2 and 3 are in a sealed one.
 */
#include "rig.h"

/* All that this input has sent, by UDP or TCP. A busy kernel may deliver any of it late. */
static struct buffer sent;

static void remember(struct bytes datagram)
{
    REQUIRE(buffer_append(&sent, datagram));
}

static bool was_sent(struct bytes datagram)
{
    return memmem(buffer_bytes(&sent).data, sent.size, datagram.data, datagram.size) != NULL;
}

static void send_to_port(struct party *party, struct bytes datagram, uint16_t port)
{
    if (party->udp < 0)
        party->udp = socket_open(SOCK_DGRAM, &(uint16_t){0});
    remember(datagram);
    party->udp_credit += datagram.size;
    socket_send_to(party->udp, datagram, loopback(port));
}

static void send_datagram(struct party *party, struct bytes datagram)
{
    send_to_port(party, datagram,
                 party->own_port ? party->own_port : rig.server.settings.relay.shared_port);
}

/* `fields` are the seat, the counter and the cookie, which get a true proof. */
static void send_bind(struct party *party, struct bytes fields)
{
    struct reader reader = {fields, false};
    struct bind bind;
    uint8_t datagram[BIND_DATAGRAM_SIZE];

    bind.seat = (uint32_t)read_number(&reader, 4);
    bind.counter = (uint32_t)read_number(&reader, 4);
    bind.cookie = read_number(&reader, 8);
    REQUIRE(bind_encode(&bind, party->seat_key, datagram));
    send_datagram(party, (struct bytes){datagram, sizeof datagram});
}

static void intrude(struct party *party, struct bytes datagram)
{
    if (rig.parties[0].own_port)
        send_to_port(party, datagram, rig.parties[0].own_port);
}

static void change_address(struct party *party, struct bytes unused UNUSED)
{
    /* The old socket stays open, for the relay may still send there. */
    struct party *other = &rig.parties[PARTIES - 1];
    struct party old = *party;

    party->udp = other->udp;
    party->udp_credit = other->udp_credit;
    other->udp = old.udp;
    other->udp_credit = old.udp_credit;
}

static void send_packet(struct party *party, struct bytes content)
{
    if (content.size > 0 && content.data[0] == PACKET_DATAGRAM)
        remember(bytes_after(content, 1));
    player_send_packet(party, content);
}

/* What is passed on or echoed is unchanged, and binding sends no more than it gets. */
static void check_arrival(struct party *party, struct bytes datagram)
{
    struct reader reader = {datagram, false};
    uint64_t type = read_number(&reader, 1);

    REQUIRE(datagram.size >= 1 && datagram.size <= DATAGRAM_MAX);
    if (type == DATAGRAM_COOKIE || type == DATAGRAM_BOUND) {
        REQUIRE(datagram.size <= party->udp_credit);
        party->udp_credit -= datagram.size;
    } else if (type == DATAGRAM_PONG) {
        REQUIRE(was_sent(reader.rest));
    } else if (type != DATAGRAM_START_ACTION) {
        REQUIRE((type == DATAGRAM_DATA || type == DATAGRAM_SEALED) && was_sent(datagram));
    }
    if (type == DATAGRAM_COOKIE)
        party->cookie = read_number(&reader, 8);
}

static bool receive_datagrams(void)
{
    uint8_t datagram[DATAGRAM_MAX + 1];
    ssize_t size;

    for (struct party *party = rig.parties; party < rig.parties + PARTIES; party++)
        while (party->udp >= 0 && (size = recv(party->udp, datagram, sizeof datagram, 0)) >= 0)
            check_arrival(party, (struct bytes){datagram, (size_t)size});
    return false;
}

void fuzz_datagrams(struct reader *input)
{
    static const struct step steps[] = {{'u', send_datagram},
                                        {'B', send_bind},
                                        {'i', intrude},
                                        {'a', change_address},
                                        {'p', send_packet},
                                        {'m', manager_send_command},
                                        {0}};
    static const struct play play = {"0p____\3ann_\2pw||0p\7_\1||"
                                     "1p__\2_\3bob_\2pw____________||1p\16$g||"
                                     "2p__\2_\3cyd_\2pw___\2________||2p\7_\1||"
                                     "3p__\2_\3dee_\2pw___\2________||3p\16$g",
                                     steps, .look_around = receive_datagrams};

    rig_perform(&play, input);
    buffer_clear(&sent);
}
