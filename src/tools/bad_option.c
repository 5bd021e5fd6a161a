#include "tools/bad_option.h"

bool bad_option(const struct option *options, int code, char *const *argv, struct error *error)
{
    const char *word = argv[optind - 1]; /* unless it has stopped amid a word of letters */

    if (code == ':')
        return fail(error, "%s needs a value", word);
    if (optopt == 0)
        return fail(error, "unknown option %s", word);
    for (; options->name; options++)
        if (options->val == optopt)
            return fail(error, "--%s takes no value", options->name);
    if (optopt < ' ' || optopt > '~')
        return fail(error, "unknown option: what follows a - is not printable ASCII");
    return fail(error, "unknown option -%c", optopt);
}
