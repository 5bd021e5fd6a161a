/* The PROXY header, version 1 or 2, with which stunnel or HAProxy names the real client. */
#pragma once

#include "base/address.h"

enum {
    PROXY_MAX_HEADER = 4096
};

struct proxy_header {
    size_t size;
    bool has_addresses; /* a health check has none */
    struct address source;
    struct address destination;
};

enum proxy_result {
    PROXY_WHOLE,
    PROXY_PARTIAL,
    PROXY_INVALID
};

/* Looks at the start of `input`. Never PROXY_PARTIAL for PROXY_MAX_HEADER bytes or more. */
enum proxy_result proxy_parse(struct bytes input, struct proxy_header *header);
