#include "daemon/config_file.h"

#include <ini.h>

#include "base/text.h"
#include "config.h"

enum {
    MAX_LINE = 4096
};

struct reading {
    struct textfile file;
    struct settings *settings;
    uint32_t set_on_line[MAX_OPTIONS];
    struct error *error;
    bool failed;
};

/* Takes off the quotes, or else a comment that starts with " #". inih has removed one with " ;". */
static bool unwrap(const char *value, char out[static MAX_LINE], struct error *error)
{
    struct bytes text = bytes_of(value);

    if (value[0] == '"' || value[0] == '\'') {
        const char *end = strchr(value + 1, value[0]);
        struct bytes after = text_trim(bytes_of(end ? end + 1 : ""));

        if (!end || (after.size > 0 && after.data[0] != '#' && after.data[0] != ';'))
            return fail(error, "expected one quoted value, not %s", text_quote(text).text);
        text = (struct bytes){text.data + 1, (size_t)(end - value) - 1};
    } else {
        for (size_t i = 0; i < text.size; i++)
            if (value[i] == '#' && (i == 0 || value[i - 1] == ' ' || value[i - 1] == '\t'))
                text.size = i;
    }
    return bytes_to_string(text_trim(text), out, MAX_LINE);
}

static bool set(struct reading *reading, const char *key, const char *wrapped, struct error *error)
{
    const struct option_spec *spec = option_find(key);
    char value[MAX_LINE] = "";

    if (!spec)
        return option_fail_unknown("key", key, error);
    if (spec->offset == offsetof(struct settings, config_file))
        return fail(error, "one configuration file cannot name another");

    uint32_t *set_on_line = &reading->set_on_line[spec - option_specs];
    if (*set_on_line != 0)
        return fail(error, "%s is set on line %u already", spec->name, *set_on_line);
    *set_on_line = reading->file.line_number;

    if (!unwrap(wrapped, value, error))
        return fail(error, "%s: %s", spec->name, error->text);
    if (!value[0] && !spec->initial)
        return true;
    return option_set(spec, reading->settings, value, error) ||
           fail(error, "%s: %s", spec->name, error->text);
}

static int on_setting(void *context, const char *section UNUSED, const char *key, const char *value)
{
    struct reading *reading = context;

    reading->failed = !set(reading, key, value, reading->error);
    return !reading->failed;
}

/* inih ignores whatever follows a section's name, even a setting. */
static bool has_text_after_section(const char *line)
{
    const char *end = line[0] == '[' ? strchr(line, ']') : NULL;
    struct bytes after = text_trim(bytes_of(end ? end + 1 : ""));

    return after.size > 0 && after.data[0] != '#' && after.data[0] != ';';
}

/* inih gets one trimmed line at a time, so it never takes indentation for a continued value. */
static bool parse_line(struct reading *reading, struct bytes line)
{
    char text[MAX_LINE];
    size_t capacity = INI_MAX_LINE;

#if HAVE_DECL_INI_MAX_LINE /* Debian's build can be told; others cut a long line silently */
    ini_max_line = MAX_LINE;
    capacity = MAX_LINE;
#endif
    if (line.data[0] == '#' || line.data[0] == ';')
        return true;
    if (!bytes_to_string(line, text, capacity - 2))
        return fail(reading->error, "the line is longer than %zu bytes", capacity - 3);
    if (has_text_after_section(text))
        return fail(reading->error, "a [section] needs a line of its own");
    if (ini_parse_string(text, on_setting, reading) == 0)
        return true;
    return !reading->failed &&
           fail(reading->error, "expected KEY = VALUE, not %s", text_quote(line).text);
}

bool config_file_apply(int fd, const char *name, struct settings *settings, struct error *error)
{
    struct reading reading = {.settings = settings, .error = error};
    struct bytes line;
    bool ok = textfile_read(&reading.file, fd, name, error);

    while (ok && textfile_next(&reading.file, &line))
        ok = parse_line(&reading, line) ||
             fail(error, "%s:%u: %s", name, reading.file.line_number, error->text);
    textfile_close(&reading.file);
    return ok;
}
