#include "wire/proxy.h"

#include "base/text.h"
#include "wire/cursor.h"

enum {
    V1_MAX_LINE = 107
};
enum {
    V2_LOCAL = 0x20,
    V2_PROXY = 0x21,
    V2_UNSPECIFIED = 0x00,
    V2_TCP4 = 0x11,
    V2_TCP6 = 0x21,
    V2_UNIX = 0x31
};

static const char v1_signature[] = "PROXY ";
static const char v2_signature[] = "\r\n\r\n\0\r\nQUIT\n";

static bool take_ip(struct bytes *line, bool v4, struct in6_addr *ip)
{
    char text[INET6_ADDRSTRLEN];

    return bytes_to_string(text_take_word(line), text, sizeof text) && ip_parse(text, ip) &&
           v4 == !strchr(text, ':');
}

static bool take_port(struct bytes *line, uint16_t *port)
{
    uint64_t number = 0;
    bool ok = text_to_number(text_take_word(line), UINT16_MAX, &number);

    *port = (uint16_t)number;
    return ok;
}

static enum proxy_result parse_v1(struct bytes input, struct proxy_header *header)
{
    const uint8_t *end = memchr(input.data, '\n', MIN(input.size, V1_MAX_LINE));

    if (!end)
        return input.size < V1_MAX_LINE ? PROXY_PARTIAL : PROXY_INVALID;
    header->size = (size_t)(end - input.data) + 1;

    struct bytes line = bytes_after((struct bytes){input.data, header->size}, strlen(v1_signature));
    struct bytes family = text_take_word(&line);
    bool v4 = bytes_equal(family, bytes_of("TCP4"));

    if (end[-1] != '\r' || memchr(input.data, '\0', header->size))
        return PROXY_INVALID;
    if (bytes_equal(family, bytes_of("UNKNOWN")))
        return PROXY_WHOLE;
    header->has_addresses =
        (v4 || bytes_equal(family, bytes_of("TCP6"))) && take_ip(&line, v4, &header->source.ip) &&
        take_ip(&line, v4, &header->destination.ip) && take_port(&line, &header->source.port) &&
        take_port(&line, &header->destination.port) && line.size == 0;
    return header->has_addresses ? PROXY_WHOLE : PROXY_INVALID;
}

static struct in6_addr read_ip(struct reader *reader, bool v4)
{
    struct in6_addr ip = {0};

    if (v4)
        return ip_from_v4((struct in_addr){htonl((uint32_t)read_number(reader, 4))});
    for (size_t i = 0; i < sizeof ip; i++)
        ip.s6_addr[i] = (uint8_t)read_number(reader, 1);
    return ip;
}

static enum proxy_result parse_v2(struct bytes input, struct proxy_header *header)
{
    struct reader reader = {input, false};

    read_bytes(&reader, sizeof v2_signature - 1);
    uint64_t command = read_number(&reader, 1);
    uint64_t family = read_number(&reader, 1);
    size_t length = (size_t)read_number(&reader, 2);
    if (reader.overrun)
        return PROXY_PARTIAL;

    header->size = input.size - reader.rest.size + length;
    if ((command != V2_LOCAL && command != V2_PROXY) || header->size > PROXY_MAX_HEADER)
        return PROXY_INVALID;
    if (input.size < header->size)
        return PROXY_PARTIAL;
    if (command == V2_LOCAL || family == V2_UNSPECIFIED || family == V2_UNIX)
        return PROXY_WHOLE;

    reader.rest.size = length;
    header->source.ip = read_ip(&reader, family == V2_TCP4);
    header->destination.ip = read_ip(&reader, family == V2_TCP4);
    header->source.port = (uint16_t)read_number(&reader, 2);
    header->destination.port = (uint16_t)read_number(&reader, 2);
    header->has_addresses = (family == V2_TCP4 || family == V2_TCP6) && !reader.overrun;
    return header->has_addresses ? PROXY_WHOLE : PROXY_INVALID;
}

enum proxy_result proxy_parse(struct bytes input, struct proxy_header *header)
{
    *header = (struct proxy_header){0};
    if (memcmp(input.data, v1_signature, MIN(input.size, sizeof v1_signature - 1)) == 0)
        return parse_v1(input, header);
    if (memcmp(input.data, v2_signature, MIN(input.size, sizeof v2_signature - 1)) == 0)
        return parse_v2(input, header);
    return PROXY_INVALID;
}
