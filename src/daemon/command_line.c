#include "daemon/command_line.h"

#include <getopt.h>

#include "base/text.h"

/* What getopt_long() returns for a long option, above any letter. */
enum {
    FIRST_ACTION = 256,
    FIRST_SETTING = 512
};

static const struct action_spec {
    const char *name;
    const char *help;
} actions[] = {
    [ACTION_HELP] = {"help", "Print this and exit (also -h)"},
    [ACTION_CHECK] = {"check", "Check the settings and the files that they name, and exit"},
    [ACTION_VERSION] = {"version", "Print the version and exit"},
};

struct grammar {
    struct option longs[MAX_OPTIONS + ARRAY_SIZE(actions) + 1];
    char shorts[3 * MAX_OPTIONS];
};

static void build_grammar(struct grammar *grammar)
{
    struct option *next = grammar->longs;
    char *letters = stpcpy(grammar->shorts, "+:h");

    for (size_t i = ACTION_HELP; i < ARRAY_SIZE(actions); i++)
        *next++ = (struct option){actions[i].name, no_argument, NULL, FIRST_ACTION + (int)i};
    for (size_t i = 0; i < option_count; i++) {
        const struct option_spec *spec = &option_specs[i];
        bool optional = spec->kind == &boolean_value;

        *next++ = (struct option){spec->name, optional ? optional_argument : required_argument,
                                  NULL, FIRST_SETTING + (int)i};
        if (spec->letter) {
            *letters++ = spec->letter;
            letters = stpcpy(letters, optional ? "::" : ":");
        }
    }
    *next = (struct option){0};
}

static size_t find_setting(int code)
{
    size_t index = 0;

    while (code != FIRST_SETTING + (int)index && code != option_specs[index].letter)
        index++;
    return index;
}

/* A switch takes its value after "=" or as the next word. Bare, it means yes. */
static const char *take_value(int code, int argc, char **argv)
{
    if (optarg)
        return code < FIRST_ACTION && optarg[0] == '=' ? optarg + 1 : optarg;
    return optind < argc && argv[optind][0] != '-' ? argv[optind++] : "yes";
}

bool command_line_parse(struct command_line *line, int argc, char **argv, struct error *error)
{
    struct grammar grammar;

    *line = (struct command_line){0};
    build_grammar(&grammar);
    optind = 0;
    for (;;) {
        int word = MAX(optind, 1);
        int code = getopt_long(argc, argv, grammar.shorts, grammar.longs, NULL);

        if (code == -1)
            return optind >= argc ||
                   fail(error, "unexpected argument %s", text_quote(bytes_of(argv[optind])).text);
        if (code == '?')
            return option_fail_unknown("option", argv[word], error);
        if (code == ':')
            return fail(error, "%s needs a value", argv[word]);
        if (code == 'h')
            line->action = ACTION_HELP;
        else if (code >= FIRST_ACTION && code < FIRST_SETTING)
            line->action = (enum action)(code - FIRST_ACTION);
        else
            line->values[find_setting(code)] = take_value(code, argc, argv);
    }
}

bool command_line_apply(const struct command_line *line, struct settings *settings,
                        struct error *error)
{
    for (size_t i = 0; i < option_count; i++)
        if (line->values[i] && !option_set(&option_specs[i], settings, line->values[i], error))
            return fail(error, "--%s: %s", option_specs[i].name, error->text);
    return true;
}

static void print_option(FILE *out, const struct option_spec *spec)
{
    if (spec->letter)
        fprintf(out, "  -%c, --%s ", spec->letter, spec->name);
    else
        fprintf(out, "      --%s ", spec->name);
    if (spec->kind->placeholder)
        fputs(spec->kind->placeholder, out);
    for (size_t i = 0; spec->choices && spec->choices[i]; i++)
        fprintf(out, "%s%s", i > 0 ? "|" : "", spec->choices[i]);
    if (spec->initial)
        fprintf(out, "  (default: %s)", spec->initial);
    fprintf(out, "\n          %s\n", spec->help);
}

void command_line_print_help(FILE *out)
{
    fputs("Usage: imperium-server [OPTION]...\n"
          "A matchmaking and relay server for two-player real-time games.\n\n",
          out);
    for (size_t i = 0; i < option_count; i++)
        print_option(out, &option_specs[i]);
    for (size_t i = ACTION_HELP; i < ARRAY_SIZE(actions); i++)
        fprintf(out, "      --%s\n          %s\n", actions[i].name, actions[i].help);
    fputs("\nSECONDS may have a fraction or a unit: 0.5, 500ms, 5m, 2h.\n", out);
}
