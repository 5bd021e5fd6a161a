#include "unit.h"
#include "wire/proxy.h"

#define V2 "\r\n\r\n\0\r\nQUIT\n"

static void assert_header(struct bytes input, const char *source)
{
    struct proxy_header header;
    size_t size = input.size - strlen("NEXT");

    for (size_t part = 0; part < size; part++)
        ck_assert_int_eq(proxy_parse((struct bytes){input.data, part}, &header), PROXY_PARTIAL);
    ck_assert_int_eq(proxy_parse(input, &header), PROXY_WHOLE);
    ck_assert_uint_eq(header.size, size);

    struct address_text printed = address_format(&header.source);
    ck_assert_str_eq(header.has_addresses ? printed.text : "none", source);
}

TEST(proxy, version_1)
{
    assert_header(BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 5 6\r\nNEXT"), "192.0.2.1:5");
    assert_header(BYTES("PROXY TCP6 2001:db8::1 ::1 5 6\r\nNEXT"), "[2001:db8::1]:5");
    assert_header(BYTES("PROXY TCP6 ::ffff:192.0.2.1 ::1 5 6\r\nNEXT"), "192.0.2.1:5");
    assert_header(BYTES("PROXY UNKNOWN anything\r\nNEXT"), "none");
}

TEST(proxy, version_2)
{
    assert_header(BYTES(V2 "\x21\x11\0\x0f\xc0\0\2\1\xc0\0\2\2\0\5\0\6tlvNEXT"), "192.0.2.1:5");
    assert_header(BYTES(V2 "\x21\x21\0\x24\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1"
                           "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0\5\0\6NEXT"),
                  "[2001:db8::1]:5");
    assert_header(BYTES(V2 "\x20\0\0\0NEXT"), "none");
}

TEST(proxy, anything_else_is_invalid)
{
    const struct bytes cases[] = {
        BYTES("\0"),
        BYTES("proxy "),
        BYTES("PROXY \n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 5 6\n"),
        BYTES("PROXY TCP4 ::1 ::1 5 6\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 65536 6\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 5 6 7\r\n"),
        BYTES(V2 "\x31\x11\0\0"),
        BYTES(V2 "\x21\x11\0\1xand more, past its end"),
        BYTES(V2 "\x21\x11\xff\xff"),
    };
    struct proxy_header header;
    char endless[200] = "PROXY ";

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(proxy_parse(cases[i], &header) == PROXY_INVALID, "case %zu", i);
    ck_assert_int_eq(proxy_parse((struct bytes){(uint8_t *)endless, sizeof endless}, &header),
                     PROXY_INVALID);
}
