#include "tools/ctl/show.h"

#include "base/json.h"
#include "tools/ctl/cell.h"
#include "tools/ctl/digest.h"
#include "tools/ctl/layout.h"

static void put_lines(FILE *out, struct bytes text)
{
    while (text.size > 0) {
        const uint8_t *end = memchr(text.data, '\n', text.size);
        struct bytes line = {text.data, end ? (size_t)(end - text.data) : text.size};

        text = bytes_after(text, line.size + (end != NULL));
        if (line.size > 0 && line.data[0] == '\t') {
            fputs("    ", out);
            line = bytes_after(line, 1);
        }
        cell_text(out, line);
        fputc('\n', out);
    }
}

/* What a script printed, and then what it returned. */
static void show_script_reply(FILE *out, const json_t *output, json_t *result)
{
    put_lines(out, json_bytes(output));
    if (json_is_string(result))
        put_lines(out, json_bytes(result));
    else if (!json_is_null(result))
        layout_print_value(out, result);
    else if (json_string_length(output) == 0)
        fputs("OK\n", out);
}

static void show_complaint(FILE *err, const json_t *complaint)
{
    fputs("imperium-ctl: ", err);
    if (json_is_string(complaint) && strstr(json_string_value(complaint), "\nstack traceback:")) {
        put_lines(err, json_bytes(complaint));
    } else {
        cell_value(err, "error", complaint);
        fputc('\n', err);
    }
}

void show_for_people(FILE *out, FILE *err, json_t *reply)
{
    const json_t *complaint = json_object_get(reply, "error");
    const char *ticket = json_string_value(json_object_get(reply, "ticket"));
    bool failed = complaint != NULL;

    if (ticket) { /* alone, so that it can go into a file or a variable */
        cell_text(out, bytes_of(ticket));
        fputc('\n', out);
        return;
    }
    if (json_object_get(reply, "result") && json_object_get(reply, "output")) {
        show_script_reply(out, json_object_get(reply, "output"), json_object_get(reply, "result"));
        return;
    }
    if (failed)
        show_complaint(err, complaint);
    digest_reply(reply);
    if (json_object_size(reply) > 0)
        layout_print(out, reply);
    else if (!failed)
        fputs("OK\n", out);
}
