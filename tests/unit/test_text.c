#include "base/text.h"
#include "unit.h"

TEST(text, presentable_text_is_counted_in_characters)
{
    ck_assert(text_is_presentable(BYTES("é€😀"), 3));
    ck_assert(!text_is_presentable(BYTES("é€😀a"), 3));
    ck_assert(text_is_presentable(BYTES(" a "), 3));
}

TEST(text, bad_utf8_controls_and_blanks_are_not_presentable)
{
    static const char *const cases[] = {
        "",
        "  ",
        "\xc2\xa0",
        "a\n",
        "a\x7f",
        "a\xe2\x80\xa8",
        "\xe2\x80\x8b",
        "a\xc2\x85",
        "\xc0\xaf",
        "\xed\xa0\x80",
        "\xf4\x90\x80\x80",
        "\xe2\x82",
        "\x80",
        "\xc3(",
        "\xf8\x88\x80\x80\x80",
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(!text_is_presentable(bytes_of(cases[i]), 50), "case %zu", i);
}

TEST(text, every_character_survives_encoding)
{
    for (uint32_t character = 0; character <= 0x10ffff; character++) {
        uint8_t utf8[UTF8_MAX];
        struct bytes text = {utf8, text_encode(character, utf8)};
        bool surrogate = character >= 0xd800 && character <= 0xdfff;

        if (text_take(&text) != (surrogate ? TEXT_INVALID : character))
            ck_abort_msg("U+%X", character);
    }
}

TEST(text, numbers_stop_at_their_limit)
{
    uint64_t number;

    ck_assert(text_to_number(BYTES("18446744073709551615"), UINT64_MAX, &number) &&
              number == UINT64_MAX);
    ck_assert(!text_to_number(BYTES("18446744073709551616"), UINT64_MAX, &number));
    ck_assert(!text_to_number(BYTES("7"), 5, &number));
    ck_assert(!text_to_number(BYTES("-1"), 5, &number) && !text_to_number(BYTES(""), 5, &number));
    ck_assert(!text_to_number(BYTES("1x"), 5, &number));
}

TEST(text, durations_have_units_and_fractions)
{
    static const struct {
        const char *text;
        uint64_t ms;
    } cases[] = {
        {"30", 30000}, {"0.25", 250}, {"500ms", 500}, {"1.5 H", 5400000}, {"2w", 1209600000}};
    uint64_t ms;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        ck_assert(text_to_duration(bytes_of(cases[i].text), &ms));
        ck_assert_uint_eq(ms, cases[i].ms);
    }
    ck_assert(!text_to_duration(BYTES("5x"), &ms) && !text_to_duration(BYTES("s"), &ms));
}

TEST(text, quoting_leaves_nothing_for_a_terminal_to_obey)
{
    char long_text[1000];
    struct quoted quoted = text_quote(BYTES("é\"\\\x1b[2J\xff\xe2\x80\xa8"));

    ck_assert_str_eq(quoted.text, "\"é\\\"\\\\\\u001b[2J\\xff\\u2028\"");
    memset(long_text, '\n', sizeof long_text);
    quoted = text_quote((struct bytes){(uint8_t *)long_text, sizeof long_text});
    assert_holds(quoted.text, "\\u000a\"...");
}

TEST(text, a_file_reads_the_same_however_it_was_saved)
{
    const struct bytes cases[] = {
        BYTES("a b\n\n😀"),
        BYTES("\xef\xbb\xbf a b \r\n\t\r\n😀\r\n"),
        BYTES("a b \xc2\xa0\r\r😀\r"),
        BYTES("\xff\xfe"
              "a\0 \0b\0\n\0\n\0\x3d\xd8\x00\xde"),
        BYTES("\xfe\xff\0a\0 \0b\0\n\0\n\xd8\x3d\xde\x00"),
    };
    struct bytes line;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct textfile file = unit_textfile(cases[i]);

        ck_assert(textfile_next(&file, &line));
        assert_bytes(line, "a b");
        ck_assert(textfile_next(&file, &line));
        assert_bytes(line, "😀");
        ck_assert_uint_eq(file.line_number, 3);
        ck_assert(!textfile_next(&file, &line));
        textfile_close(&file);
    }
}

TEST(text, a_binary_file_is_refused)
{
    struct textfile file;
    struct error error;

    ck_assert(!textfile_read(&file, unit_file(BYTES("a\0b")), "words.txt", &error));
    assert_holds(error.text, "words.txt is not text");
    textfile_close(&file);
}
