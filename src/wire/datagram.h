/* UDP datagrams: one byte of type, then the payload. See docs/protocol.md. */
#pragma once

enum datagram_type {
    DATAGRAM_PING = 0,
    DATAGRAM_PONG = 1,
    DATAGRAM_DATA = 2,
    DATAGRAM_START_ACTION = 3,
};

enum {
    DATAGRAM_MAX = 4096
};
