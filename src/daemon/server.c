#include "daemon/server.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/timer.h"
#include "daemon/log_output.h"

enum {
    GOODBYE_MS = 2000,
    GOODBYE_STEP_MS = 10
};

static struct address address_of(const struct settings *settings, enum port port)
{
    if (port == PORT_MANAGEMENT)
        return (struct address){settings->management_interface, settings->management_port};
    return (struct address){settings->interface, settings->port};
}

bool server_bind(struct server *server, struct error *error)
{
    for (enum port port = 0; port < PORTS; port++) {
        struct address address = address_of(&server->settings, port);

        server->listeners[port] = listener_bind(&address, error);
        if (!server->listeners[port])
            return false;
    }
    return true;
}

/* The relay cannot log, so its counters are summed up here. */
static void summarize(struct server *server)
{
    struct relay_totals now = relay_totals(server->parts.relay);
    char text[512] = "";

    for (enum drop_reason reason = 0; reason < DROP_REASONS; reason++) {
        uint64_t count = now.drops[reason] - server->reported.drops[reason];
        size_t size = strlen(text);

        if (count > 0)
            snprintf(text + size, sizeof text - size, "%s %" PRIu64 " %s", size > 0 ? "," : "",
                     count, drop_label(reason));
    }
    if (text[0])
        log_info("datagrams dropped:%s", text);
    server->reported = now;
    log_summarize();
}

static void on_housekeeping(evutil_socket_t fd UNUSED, short what UNUSED, void *server)
{
    summarize(server);
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *argument)
{
    struct server *server = argument;

    if (number == SIGHUP) {
        log_info("SIGHUP: carrying on");
        return;
    }
    log_info("%s: stopping", number == SIGINT ? "SIGINT" : "SIGTERM");
    event_base_loopbreak(server->parts.loop);
}

static bool start_loop(struct server *server, struct error *error)
{
    static const int handled[ARRAY_SIZE(server->signals)] = {SIGTERM, SIGINT, SIGHUP};
    struct event_base *loop = server->parts.loop = event_base_new();
    bool ok = loop && (server->parts.net = net_new(loop)) &&
              (server->housekeeping = event_new(loop, -1, EV_PERSIST, on_housekeeping, server));

    for (size_t i = 0; ok && i < ARRAY_SIZE(handled); i++) {
        server->signals[i] = evsignal_new(loop, handled[i], on_signal, server);
        ok = server->signals[i] && event_add(server->signals[i], NULL) == 0;
    }
    if (!ok)
        return fail_errno(error, "cannot set up the event loop");
    timer_after(server->housekeeping, LOG_SUMMARY_MS);
    net_set_stall_timeout(server->parts.net, server->settings.stall_timeout_ms);
    return true;
}

static bool start_parts(struct server *server, const char *sequence_path, struct error *error)
{
    struct hub_parts *parts = &server->parts;

    parts->policy = &server->policy;
    return (parts->disk = disk_new(parts->loop, error)) &&
           (parts->sequence = sequence_open(parts->disk, sequence_path, error)) &&
           (parts->relay = relay_new(parts->loop, &server->settings.relay, error)) &&
           (server->hub = hub_new(parts, &server->settings.hub, error)) &&
           (server->admin = admin_new(parts->net, server->hub, error));
}

static bool start_listening(struct server *server, struct error *error)
{
    const struct relay_config *udp = &server->settings.relay;
    const struct {
        const char *purpose;
        struct listener_config config;
    } uses[PORTS] = {
        [PORT_PLAYERS] = {"players", {RESERVE_FOR_CONNECTING, hub_accept, server->hub}},
        [PORT_MANAGEMENT] = {"management", {RESERVE_FOR_MANAGING, admin_accept, server->admin}},
    };

    for (enum port port = 0; port < PORTS; port++) {
        struct address address = address_of(&server->settings, port);
        log_info("%s: TCP %s", uses[port].purpose, address_format(&address).text);
    }
    log_info("relay: UDP ports %u-%u on %s", udp->ports.first, udp->ports.last,
             IN6_IS_ADDR_UNSPECIFIED(&udp->ip) ? "every address" : ip_format(&udp->ip).text);

    /* Whoever finds a port open finds those lines too. */
    log_output_flush();
    for (enum port port = 0; port < PORTS; port++)
        if (!listener_start(server->listeners[port], server->parts.loop, uses[port].config, error))
            return false;
    return true;
}

bool server_start(struct server *server, const char *sequence_path, struct error *error)
{
    return start_loop(server, error) && start_parts(server, sequence_path, error) &&
           start_listening(server, error);
}

void server_run(struct server *server)
{
    event_base_dispatch(server->parts.loop);
}

/* Gives the last packets a moment to leave. */
static void say_goodbye(struct server *server)
{
    struct timeval step = timeval_of_ms(GOODBYE_STEP_MS);
    uint64_t deadline = clock_ms() + GOODBYE_MS;

    while (net_has_unsent_output(server->parts.net) && clock_ms() < deadline) {
        event_base_loopexit(server->parts.loop, &step);
        event_base_dispatch(server->parts.loop);
    }
}

static void stop_serving(struct server *server)
{
    for (enum port port = 0; port < PORTS; port++)
        listener_free(server->listeners[port]);
    admin_free(server->admin);
    if (server->hub) {
        hub_stop(server->hub);
        say_goodbye(server);
    }
    if (server->parts.disk)
        disk_stop(server->parts.disk);
    sequence_close(server->parts.sequence);
    if (server->hub)
        summarize(server);
}

void server_stop(struct server *server)
{
    stop_serving(server);
    hub_free(server->hub);
    relay_free(server->parts.relay);
    disk_free(server->parts.disk);
    net_free(server->parts.net);
    policy_clear(&server->policy);
    event_discard(server->housekeeping);
    for (size_t i = 0; i < ARRAY_SIZE(server->signals); i++)
        event_discard(server->signals[i]);
    if (server->parts.loop)
        event_base_free(server->parts.loop);
}
