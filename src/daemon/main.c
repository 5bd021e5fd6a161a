/* imperium-server: from the command line to a jailed, listening server, and back. */
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/random.h"
#include "config.h"
#include "daemon/command_line.h"
#include "daemon/inputs.h"
#include "daemon/log_output.h"
#include "daemon/process.h"
#include "daemon/server.h"

enum {
    EXIT_USAGE = 2
};

static void check_descriptors(uint32_t max_players)
{
    enum {
        FOR_EACH_PLAYER = 2,
        FOR_THE_SERVER = 64
    }; /* a connection and a seat */
    uint64_t needed = (uint64_t)max_players * FOR_EACH_PLAYER + FOR_THE_SERVER;
    uint64_t limit = process_raise_descriptor_limit();

    if (limit < needed)
        log_warning("the limit of %" PRIu64 " descriptors cannot hold --max-players %" PRIu32
                    " all in games, which takes %" PRIu64 ": raise it (ulimit -Hn, or LimitNOFILE)",
                    limit, max_players, needed);
}

/* OpenSSL reads its settings and seeds itself on first use, which must come before the jail. */
static bool prepare_openssl(struct error *error)
{
    if (!OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL))
        return fail(error, "cannot start OpenSSL");
    random_below(2);
    return true;
}

static bool start(struct server *server, struct process *process, struct error *error)
{
    const struct settings *settings = &server->settings;
    struct jail jail;

    if (!process_prepare(process, error) || !prepare_openssl(error) ||
        !jail_plan(&jail, settings, error) || !inputs_load(&server->policy, settings, &jail, error))
        return false;

    const char *sequence_path = jail_inner_path(&jail, settings->sequence_file);
    if (!sequence_path)
        return fail(error, "--sequencefile %s must lie in the working directory",
                    settings->sequence_file);

    log_info("imperium-server " PACKAGE_VERSION " is starting");
    if (!server->policy.password.required)
        log_warning("there is no password.txt: the server is open to any password");
    check_descriptors(settings->hub.lobby.max_players);

    return server_bind(server, error) && jail_lock(&jail, error) &&
           (!settings->daemonize || process_daemonize(process, error)) &&
           (!settings->pid_file[0] || process_write_pid(process, settings->pid_file, error)) &&
           jail_enter(&jail, error) && log_output_start(error) &&
           server_start(server, sequence_path, error);
}

static int serve(struct server *server)
{
    struct process process;
    struct error error;

    log_output_open(server->settings.log_level);

    bool started = start(server, &process, &error);
    if (started) {
        process_ready(&process);
        server_run(server);
        process_stopping();
    } else {
        log_error("%s", error.text);
    }
    server_stop(server);
    if (started)
        log_info("stopped");
    log_output_close();
    process_finish(&process);
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct server server = {0};
    struct command_line line;
    struct error error;

    options_set_initial(&server.settings);
    if (!command_line_parse(&line, argc, argv, &error) ||
        !command_line_apply(&line, &server.settings, &error)) {
        fprintf(stderr, "imperium-server: %s\nTry 'imperium-server --help'.\n", error.text);
        return EXIT_USAGE;
    }
    if (line.action == ACTION_SERVE)
        return serve(&server);
    if (line.action == ACTION_HELP)
        command_line_print_help(stdout);
    else
        puts("imperium-server " PACKAGE_VERSION);
    return EXIT_SUCCESS;
}
