/* imperium-ctl: from a command line to a reply, its display and an exit status. */
#include <locale.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "config.h"
#include "tools/ctl/arguments.h"
#include "tools/ctl/cell.h"
#include "tools/ctl/digest.h"
#include "tools/ctl/layout.h"
#include "tools/ctl/mint.h"
#include "tools/ctl/remote.h"

/* Scripts depend on these. Any other failure is EXIT_FAILURE. */
static const struct {
    const char *code;
    int status;
} exit_statuses[] = {{"usage", 2}, {"unreachable", 3}, {"unauthorized", 4}, {"not_found", 5}};

static json_t *refuse_auth(const struct arguments *arguments UNUSED)
{
    return remote_failure("usage", &(struct error){"a token on a command line is visible to other "
                                                   "users: use --token-file"});
}

static json_t *refuse_quit(const struct arguments *arguments UNUSED)
{
    return remote_failure("usage",
                          &(struct error){"quit only closes a connection: drain stops the server"});
}

/* Commands that never reach the server. Each reads its own words, and returns a reply. */
static const struct local_command {
    const char *name;
    json_t *(*run)(const struct arguments *arguments);
    bool takes_options;
} local_commands[] = {
    {"auth", refuse_auth, false},
    {"quit", refuse_quit, false},
    {"ticket", mint_run, true},
};

static const struct local_command *find_local(const char *word)
{
    struct bytes rest = bytes_of(word ? word : "");
    struct bytes name = text_take_word(&rest);

    for (size_t i = 0; i < ARRAY_SIZE(local_commands); i++)
        if (text_is(name, local_commands[i].name))
            return &local_commands[i];
    return NULL;
}

static json_t *run(const struct arguments *arguments)
{
    const struct local_command *local = find_local(arguments->words[0]);
    struct target target;
    struct error error;

    if (local)
        return local->run(arguments);
    if (arguments->ticket.key_file || arguments->ticket.lifetime || arguments->ticket.rating)
        return remote_failure(
            "usage", &(struct error){"--ticket-key, --lifetime and --rating are for ticket"});
    if (!target_find(&target, &arguments->target, &error))
        return remote_failure("failed", &error);
    return remote_run(&target, arguments->words, arguments->timeout_ms);
}

static int exit_status_of(const json_t *reply)
{
    for (size_t i = 0; i < ARRAY_SIZE(exit_statuses); i++)
        if (remote_failed_with(reply, exit_statuses[i].code))
            return exit_statuses[i].status;
    return json_object_get(reply, "error") ? EXIT_FAILURE : EXIT_SUCCESS;
}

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

static struct bytes text_of(const json_t *string)
{
    return (struct bytes){(const uint8_t *)json_string_value(string), json_string_length(string)};
}

/* What a script printed, and then what it returned. */
static void show_script_reply(const json_t *output, json_t *result)
{
    put_lines(stdout, text_of(output));
    if (json_is_string(result))
        put_lines(stdout, text_of(result));
    else if (!json_is_null(result))
        layout_print_value(stdout, result);
    else if (json_string_length(output) == 0)
        puts("OK");
}

static void show_complaint(const json_t *complaint)
{
    fputs("imperium-ctl: ", stderr);
    if (json_is_string(complaint) && strstr(json_string_value(complaint), "\nstack traceback:")) {
        put_lines(stderr, text_of(complaint));
    } else {
        cell_value(stderr, "error", complaint);
        fputc('\n', stderr);
    }
}

static void show_for_people(json_t *reply)
{
    const json_t *complaint = json_object_get(reply, "error");
    const char *ticket = json_string_value(json_object_get(reply, "ticket"));
    bool failed = complaint != NULL;

    if (ticket) { /* alone, so that it can go into a file or a variable */
        cell_text(stdout, bytes_of(ticket));
        putchar('\n');
        return;
    }
    if (json_object_get(reply, "result") && json_object_get(reply, "output")) {
        show_script_reply(json_object_get(reply, "output"), json_object_get(reply, "result"));
        return;
    }
    if (failed)
        show_complaint(complaint);
    digest_reply(reply);
    if (json_object_size(reply) > 0)
        layout_print(stdout, reply);
    else if (!failed)
        puts("OK");
}

/* Takes `reply` over, and returns the exit status. */
static int show(json_t *reply, bool as_json)
{
    int status = exit_status_of(reply);

    if (!reply) {
        fputs("imperium-ctl: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    if (as_json) {
        json_dumpf(reply, stdout, JSON_ENSURE_ASCII);
        putchar('\n');
    } else {
        show_for_people(reply);
    }
    json_decref(reply);
    return status;
}

static bool parse(struct arguments *arguments, int argc, char **argv, struct error *error)
{
    if (!arguments_parse_front(arguments, argc, argv, error))
        return false;

    const struct local_command *local = find_local(arguments->words[0]);
    return (local && !local->takes_options) || arguments_parse_all(arguments, argc, argv, error);
}

static int obey(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct error error;

    if (!parse(&arguments, argc, argv, &error)) {
        fail(&error, "%s (try --help)", error.text);
        return show(remote_failure("usage", &error), arguments.json);
    }
    if (arguments.help)
        arguments_print_help(stdout);
    else if (arguments.version)
        puts("imperium-ctl " PACKAGE_VERSION);
    else
        return show(run(&arguments), arguments.json);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    tzset();

    int status = obey(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("imperium-ctl: cannot write the output");
    return EXIT_FAILURE;
}
