#include "daemon/options.h"

#include <assert.h>

#define AT(member) offsetof(struct settings, member), sizeof((struct settings *)0)->member

static const char *const udp_binds[] = {"address", "first", NULL};

/* clang-format off */
const struct option_spec option_specs[] = {
    {"workingdir", 'w', &folder_value, AT(working_dir), ".",
     .help = "The folder that holds all data, and the jail"},
    {"username", 'u', &name_value, AT(username),
     .help = "The user to become"},
    {"daemonize", 'd', &boolean_value, AT(daemonize), "no",
     .help = "Go into the background once listening"},
    {"pidfile", 0, &file_value, AT(pid_file),
     .help = "Where to write the process id"},
    {"chroot", 0, &boolean_value, AT(chroot), "yes",
     .help = "When started as root, make the working directory the root"},
    {"log-level", 0, &choice_value, AT(log_level), "info", .choices = log_level_names,
     .help = "The least important lines to log"},
    {"sequencefile", 0, &file_value, AT(sequence_file), "games.seq",
     .help = "The next game id, in the working directory"},
    {"passwordfile", 0, &file_value, AT(password_file),
     .help = "The players' password (default: password.txt, if there is one)"},

    {"interface", 'i', &address_value, AT(interface), "0.0.0.0",
     .help = "The address for players' TCP; :: serves both families"},
    {"port", 'p', &port_value, AT(port), "11000",
     .help = "The port for players' TCP"},
    {"udp-interface", 0, &address_value, AT(relay.ip), "::",
     .help = "The address for UDP; :: is every address of both families"},
    {"udp-ports", 0, &port_range_value, AT(relay.ports), "12000-31999",
     .help = "The UDP ports; a protocol-0 player in a game takes one"},
    {"udp-bind", 0, &choice_value, AT(hub.udp_bind), "address", .choices = udp_binds,
     .help = "Who gets such a port: the player's TCP address, or the first sender"},
    {"managementinterface", 0, &address_value, AT(management_interface), "127.0.0.1",
     .help = "The address for management"},
    {"managementport", 0, &port_value, AT(management_port), "11002",
     .help = "The port for management"},

    {"max-players", 0, &number_value, AT(hub.lobby.max_players), "10000", .min = 1, .max = 1000000,
     .help = "Players logged in at once"},
    {"lobby-view", 0, &number_value, AT(hub.lobby.view_size), "128", .min = 2, .max = LOBBY_MAX_VIEW,
     .help = "Open games shown to each player while more than 128 are logged in"},
    {"login-timeout", 0, &duration_value, AT(hub.login_timeout_ms), "60",
     .help = "Drop a connection that has not logged in"},
    {"idle-timeout", 0, &duration_value, AT(hub.idle_timeout_ms), "60",
     .help = "Drop a player who sends nothing"},
    {"match-timeout", 0, &duration_value, AT(hub.match_timeout_ms), "10",
     .help = "Drop a player who sends nothing once the action has started"},
    {"stall-timeout", 0, &duration_value, AT(stall_timeout_ms), "10",
     .help = "Drop a player who reads nothing while output waits"},
};
/* clang-format on */

const size_t option_count = ARRAY_SIZE(option_specs);

static_assert(ARRAY_SIZE(option_specs) <= MAX_OPTIONS, "raise MAX_OPTIONS");

bool option_set(const struct option_spec *spec, struct settings *settings, const char *text,
                struct error *error)
{
    return spec->kind->parse(spec, text, (char *)settings + spec->offset, error);
}

void options_set_initial(struct settings *settings)
{
    struct error error;

    memset(settings, 0, sizeof *settings);
    for (const struct option_spec *spec = option_specs; spec < option_specs + option_count;
         spec++) {
        bool valid UNUSED = !spec->initial || option_set(spec, settings, spec->initial, &error);
        assert(valid);
    }
}
