#include "common/failure.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

bool failed(struct failure *failure, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    return false;
}

/* The size of the first character, or 0 if it is not one to print. */
static size_t printable_size(const uint8_t *text)
{
    static const uint32_t least[] = {0, ' ', 0xa0, 0x800, 0x10000};
    size_t size = text[0] < 0x80   ? 1
                  : text[0] < 0xc0 ? 0
                  : text[0] < 0xe0 ? 2
                  : text[0] < 0xf0 ? 3
                                   : 4;
    uint32_t character = size == 1 ? text[0] : text[0] & (0xffU >> size);

    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (text[i] & 0x3fU);
    }

    bool surrogate = character >= 0xd800 && character < 0xe000;
    return character < least[size] || character == 0x7f || surrogate || character > 0x10ffff ? 0
                                                                                             : size;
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
