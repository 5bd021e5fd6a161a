#include "base/invite.h"

#include <ctype.h>

#include "base/text.h"

/* Of each group of letters that sound or look alike, at most one. */
static const char symbols[] = "0123456789FKMQRWXY";

enum {
    BASE = sizeof symbols - 1,
    LENGTH = 8
};

#define CODES ((uint64_t)BASE * BASE * BASE * BASE * BASE * BASE * BASE * BASE)

uint64_t invite_from(uint64_t random)
{
    return random % CODES + 1;
}

struct invite_text invite_format(uint64_t invite)
{
    struct invite_text out = {"XXXX-XXXX"};
    uint64_t rest = invite - 1;

    for (size_t i = LENGTH; i-- > 0; rest /= BASE)
        out.text[i + (i >= LENGTH / 2)] = symbols[rest % BASE];
    return out;
}

/* Phones and word processors turn a hyphen into a dash, and a space into a no-break one. */
static bool is_separator(uint32_t c)
{
    return c == ' ' || c == '\t' || c == '-' || c == 0xa0 || (c >= 0x2010 && c <= 0x2015) ||
           c == 0x2212;
}

static const char *find_symbol(uint32_t character)
{
    static const char mistaken[] = "OILN";
    static const char meant[] = "011M";

    if (character == 0 || character > 0x7f)
        return NULL;

    int letter = toupper((int)character);
    const char *mistake = strchr(mistaken, letter);
    return strchr(symbols, mistake ? meant[mistake - mistaken] : letter);
}

uint64_t invite_parse(struct bytes text)
{
    uint64_t value = 0;
    size_t count = 0;

    for (text = text_trim(text); text.size > 0;) {
        uint32_t character = text_take(&text);
        if (is_separator(character))
            continue;

        const char *symbol = find_symbol(character);
        if (!symbol || ++count > LENGTH)
            return NO_INVITE;
        value = value * BASE + (uint64_t)(symbol - symbols);
    }
    return count == LENGTH ? value + 1 : NO_INVITE;
}
