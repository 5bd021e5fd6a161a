#include "tools/client/screen.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"

enum {
    LINE_SIZE = 2048,
    ZERO_WIDTH_NON_JOINER = 0x200c,
    ZERO_WIDTH_JOINER = 0x200d
};

static bool is_quiet;
static bool is_flashing;

/* Of the characters with no width, accents and joiners belong to the text. */
static bool is_harmless(uint32_t character)
{
    int width = wcwidth((wchar_t)character);

    return width > 0 || character == '\t' ||
           (width == 0 && (character == ZERO_WIDTH_JOINER || character == ZERO_WIDTH_NON_JOINER ||
                           iswctype(character, wctype("combining"))));
}

/* Takes one character off `text`, and returns the size of what shows it. */
static size_t escape_one(struct bytes *text, char out[static MB_LEN_MAX])
{
    uint8_t first = text->data[0];
    uint32_t character = text_take(text);
    size_t size = (size_t)-1;

    if (character != TEXT_INVALID && is_harmless(character))
        size = wcrtomb(out, (wchar_t)character, &(mbstate_t){0});
    if (size != (size_t)-1)
        return size;
    if (character == TEXT_INVALID || character < 0x80)
        return (size_t)snprintf(out, MB_LEN_MAX, "\\x%02x", first);
    return (size_t)snprintf(out, MB_LEN_MAX, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
}

bool screen_escape(struct buffer *out, struct bytes text)
{
    char shown[MB_LEN_MAX];

    while (text.size > 0)
        if (!buffer_append(out, (struct bytes){(uint8_t *)shown, escape_one(&text, shown)}))
            return false;
    return true;
}

__attribute__((format(printf, 3, 0))) static void print_line(FILE *out, const char *prefix,
                                                             const char *format, va_list values)
{
    char text[LINE_SIZE];
    struct buffer line = {0};

    if (is_flashing)
        fputs(ERASE_LINE, stderr);
    is_flashing = false;
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): each caller has started it */
    vsnprintf(text, sizeof text, format, values);
    screen_escape(&line, bytes_of(text));
    fprintf(out, "%s%.*s\n", prefix, (int)line.size, (const char *)buffer_bytes(&line).data);
    buffer_clear(&line);
}

void screen_print(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    print_line(stdout, "", format, values);
    va_end(values);
}

void screen_complain(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    print_line(stderr, "imperium-client: ", format, values);
    va_end(values);
}

void screen_tell(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    print_line(stderr, "* ", format, values);
    va_end(values);
}

void screen_note(const char *format, ...)
{
    va_list values;

    if (is_quiet)
        return;
    va_start(values, format);
    print_line(stderr, "* ", format, values);
    va_end(values);
}

void screen_flash(const char *ascii)
{
    struct winsize size;

    if (is_quiet || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    fprintf(stderr, ERASE_LINE "%.*s", (size.ws_col ? size.ws_col : 80) - 1, ascii);
    is_flashing = true;
}

void screen_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

int screen_flush(void)
{
    static int cause;

    if ((fflush(stdout) != 0 || ferror(stdout)) && cause == 0)
        cause = errno != 0 ? errno : EIO;
    return cause;
}
