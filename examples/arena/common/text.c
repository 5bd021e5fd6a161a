#include "common/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The size of the first character, or 0 if it is not one to print. */
static size_t printable_size(const uint8_t *text)
{
    static const uint32_t least[] = {0, ' ', 0xa0, 0x800, 0x10000};
    static const uint8_t sizes[16] = {1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 2, 2, 3, 4};
    size_t size = sizes[text[0] >> 4];
    uint32_t character = size == 1 ? text[0] : text[0] & (0xffU >> size);

    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (text[i] & 0x3fU);
    }

    bool is_surrogate = character >= 0xd800 && character < 0xe000;
    bool is_valid = character >= least[size] && character <= 0x10ffff && !is_surrogate;
    return is_valid && character != 0x7f ? size : 0;
}

char *make_printable(char *text)
{
    for (char *next = text; *next;) {
        size_t size = printable_size((const uint8_t *)next);

        if (size == 0)
            *next++ = '?';
        next += size;
    }
    return text;
}
