#include "tools/ctl/cell.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

#include "base/json.h"
#include "base/text.h"

static const struct time_key {
    const char *key;
    const char *zero;
} time_keys[] = {
    {"connected", "-"},
    {"created", "-"},
    {"deadline", "-"},
    {"ended", "-"},
    {"expires", "never"},
    {"lastConnectedManager", "never"},
    {"lastConnectedPlayer", "never"},
    {"started", "-"},
};

static size_t put_ascii(FILE *out, const char *text)
{
    if (out)
        fputs(text, out);
    return strlen(text);
}

static size_t put_escaped(FILE *out, uint32_t character)
{
    char text[sizeof "\\U00000000"];

    snprintf(text, sizeof text, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
    return put_ascii(out, text);
}

/* Of the characters with no width, accents belong to the text; the rest hide or reorder it. */
static size_t put_character(FILE *out, uint32_t character)
{
    char encoded[MB_LEN_MAX];
    size_t size = wcrtomb(encoded, (wchar_t)character, &(mbstate_t){0});
    int width = wcwidth((wchar_t)character);

    if (character == '\\')
        return put_ascii(out, "\\\\");
    if (size == (size_t)-1 || width < 0 ||
        (width == 0 && !iswctype(character, wctype("combining"))))
        return put_escaped(out, character);
    if (out)
        fwrite(encoded, 1, size, out);
    return (size_t)width;
}

size_t cell_text(FILE *out, struct bytes text)
{
    size_t width = 0;

    for (bool first = true; text.size > 0; first = false) {
        uint32_t character = text_take(&text);

        if (character == ' ' && (first || text.size == 0))
            width += put_escaped(out, character);
        else
            width += put_character(out, character == TEXT_INVALID ? '?' : character);
    }
    return width;
}

static size_t put_words(FILE *out, struct bytes key, bool all_capitals)
{
    size_t width = 0;

    for (bool first = true; key.size > 0; first = false) {
        uint32_t character = text_take(&key);

        if (character <= 'z' && isalpha((int)character)) {
            if (!first && isupper((int)character))
                width += put_ascii(out, " ");
            character = first || all_capitals ? character & ~0x20U : character | 0x20U;
        }
        width += put_character(out, character);
    }
    return width;
}

size_t cell_label(FILE *out, const char *key)
{
    return put_words(out, bytes_of(key), false);
}

size_t cell_heading(FILE *out, const char *key)
{
    return put_words(out, bytes_of(key), true);
}

static const struct time_key *find_time_key(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(time_keys); i++)
        if (strcmp(key, time_keys[i].key) == 0)
            return &time_keys[i];
    return NULL;
}

static size_t put_integer(FILE *out, const char *key, json_int_t number)
{
    const struct time_key *time_key = find_time_key(key);
    struct tm local;
    char text[64];

    if (time_key && number == 0)
        return put_ascii(out, time_key->zero);
    if (time_key && localtime_r(&(time_t){(time_t)number}, &local))
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &local);
    else
        snprintf(text, sizeof text, "%" JSON_INTEGER_FORMAT, number);
    return put_ascii(out, text);
}

static size_t put_json(FILE *out, const json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    size_t width = cell_text(out, bytes_of(text ? text : "?"));

    free(text);
    return width;
}

static size_t put_single(FILE *out, const char *key, const json_t *value)
{
    if (json_is_integer(value))
        return put_integer(out, key, json_integer_value(value));
    if (json_is_boolean(value))
        return put_ascii(out, json_is_true(value) ? "yes" : "no");
    if (json_string_length(value) > 0)
        return cell_text(out, json_bytes(value));
    if (json_is_real(value) || json_array_size(value) > 0 || json_object_size(value) > 0)
        return put_json(out, value);
    return put_ascii(out, "-");
}

size_t cell_value(FILE *out, const char *key, const json_t *value)
{
    size_t width = 0;

    if (json_array_size(value) == 0)
        return put_single(out, key, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        width += put_ascii(out, i > 0 ? ", " : "");
        width += put_single(out, key, json_array_get(value, i));
    }
    return width;
}
