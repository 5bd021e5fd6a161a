/* The command line of imperium-client, with a word in each piece. Nothing is done about it. */
#include <getopt.h>

#include "client/imperium.h"
#include "fuzz.h"
#include "tools/client/arguments.h"

static void check_accepted(const struct arguments *arguments)
{
    const char *server = arguments->given[FLAG_SERVER];
    struct imperium *client = imperium_new();
    struct error error = {0};

    REQUIRE(arguments->host[0] && arguments->port != 0);
    REQUIRE(!server || strstr(server, arguments->host));
    REQUIRE(arguments->numbers[FLAG_SCENARIO] <= UINT16_MAX);
    REQUIRE(arguments->numbers[FLAG_JOIN] <= UINT32_MAX);
    REQUIRE(!arguments->given[FLAG_JOIN] || arguments->numbers[FLAG_JOIN] >= 0);
    REQUIRE(client && imperium_set_number(client, IMPERIUM_SET_TIMEOUT,
                                          (int64_t)arguments->timeout_ms) == IMPERIUM_OK);
    imperium_free(client);
    if (arguments->command && arguments->command[0])
        REQUIRE(arguments_suit_command(arguments, &error) || error.text[0]);
    else
        REQUIRE(arguments->command || !arguments->operands[0]);
}

void fuzz_client_options(struct reader *input)
{
    struct invocation line = take_invocation(input);
    struct arguments arguments;
    struct error error = {0};

    optind = 0; /* as in a new process */
    if (arguments_parse(&arguments, line.argc, line.argv, &error))
        check_accepted(&arguments);
    else
        REQUIRE(error.text[0]);
    invocation_clear(&line);
}
