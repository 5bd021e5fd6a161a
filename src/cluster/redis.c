#include "cluster/redis.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/timer.h"

extern const unsigned char node_lua[];

enum {
    TICK_MS = 200,
    CONNECT_MS = 2000
};

struct redis {
    struct event_base *loop;
    const struct redis_login *login;
    struct redis_handlers handlers;
    struct sentinels sentinels; /* unused without a master's name */
    struct address server;
    struct line commands;
    struct line channel;
    struct event *timer;
    enum {
        DOWN,
        CONNECTING,
        UP,
        FAILED /* and still to be closed */
    } state;
    uint64_t since_ms;
    struct error cause;
    char script[64];
};

struct request {
    reply_handler *on_reply;
    uint64_t tag;
};

void redis_fail(struct redis *redis, const char *cause)
{
    if (redis->state != CONNECTING && redis->state != UP)
        return;
    fail(&redis->cause, "Redis at %s: %s", address_format(&redis->server).text, cause);
    redis->state = FAILED;
    timer_after(redis->timer, 0);
}

static void on_line_failure(void *redis, const char *cause)
{
    redis_fail(redis, cause);
}

/* Whether there is a reply to go on with. */
static bool check(const redisAsyncContext *context, const redisReply *reply)
{
    struct redis *redis = line_owner(context);

    if (!reply)
        redis_fail(redis, context->errstr && context->errstr[0] ? context->errstr : "no answer");
    else if (reply->type == REDIS_REPLY_ERROR)
        redis_fail(redis, reply->str);
    return redis->state == CONNECTING || redis->state == UP;
}

/* Commands */

static void on_reply(redisAsyncContext *context, void *reply, void *argument)
{
    const struct redis *redis = line_owner(context);
    struct request *request = argument;
    bool ok = check(context, reply);

    if (request)
        request->on_reply(redis->handlers.context, ok ? reply : NULL, request->tag);
    free(request);
}

bool redis_send(struct redis *redis, reply_handler *handler, uint64_t tag, const char *format, ...)
{
    if (redis->state != UP)
        return false;

    struct request *request = handler ? malloc(sizeof *request) : NULL;
    va_list arguments;

    if (request)
        *request = (struct request){handler, tag};
    va_start(arguments, format);
    bool sent = (request || !handler) && redisvAsyncCommand(redis->commands.context, on_reply,
                                                            request, format, arguments) == REDIS_OK;
    va_end(arguments);
    if (!sent) {
        free(request);
        redis_fail(redis, "cannot send a command");
    }
    return sent;
}

const char *redis_script(const struct redis *redis)
{
    return redis->script;
}

/* Connecting: the channel first, so that no answer to anything we say can be missed. */

static void on_script_loaded(redisAsyncContext *context, void *reply, void *argument UNUSED)
{
    struct redis *redis = line_owner(context);

    if (!check(context, reply))
        return;
    bytes_to_string(reply_string(reply), redis->script, sizeof redis->script);
    redis->state = UP;
    redis->handlers.on_up(redis->handlers.context);
}

static void on_channel(redisAsyncContext *context, void *reply, void *argument UNUSED)
{
    struct redis *redis = line_owner(context);
    struct bytes kind = reply_string_at(reply, 0);

    if (!check(context, reply))
        return;
    if (bytes_equal(kind, bytes_of("message")))
        redis->handlers.on_message(redis->handlers.context, reply_string_at(reply, 2));
    else if (redis->state == CONNECTING)
        redisAsyncCommand(redis->commands.context, on_script_loaded, NULL, "SCRIPT LOAD %s",
                          node_lua);
}

static void open_lines(struct redis *redis)
{
    redis->state = CONNECTING;
    redis->since_ms = clock_ms();
    if (line_open(&redis->commands, redis->loop, &redis->server, redis->login, on_reply) &&
        line_open(&redis->channel, redis->loop, &redis->server, redis->login, on_reply))
        redisAsyncCommand(redis->channel.context, on_channel, NULL, "SUBSCRIBE " REDIS_CHANNEL);
}

static void close_lines(struct redis *redis)
{
    redis->state = DOWN;
    line_close(&redis->commands);
    line_close(&redis->channel);
}

static void follow_sentinels(struct redis *redis)
{
    struct sentinels *sentinels = &redis->sentinels;

    sentinels_poll(sentinels);
    if (sentinels->master.port == 0 && clock_ms() >= redis->since_ms + CONNECT_MS)
        redis->handlers.on_down(redis->handlers.context, sentinels->trouble.text);
    if (!address_equal(&sentinels->master, &redis->server))
        redis_fail(redis, "it is no longer the master");
    redis->server = sentinels->master;
}

static void on_tick(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct redis *redis = argument;

    timer_after(redis->timer, TICK_MS);
    if (redis->sentinels.url->master[0])
        follow_sentinels(redis);
    if (redis->state == CONNECTING && clock_ms() >= redis->since_ms + CONNECT_MS)
        redis_fail(redis, "it does not answer");
    if (redis->state == FAILED) {
        timer_after(redis->timer, TICK_MS);
        redis->handlers.on_down(redis->handlers.context, redis->cause.text);
        close_lines(redis);
    } else if (redis->state == DOWN && redis->server.port != 0) {
        open_lines(redis);
    }
}

struct redis *redis_new(struct event_base *loop, const struct redis_url *url,
                        const struct address *servers, const struct redis_login *login,
                        struct redis_handlers handlers)
{
    struct redis *redis = malloc(sizeof *redis);

    if (!redis)
        return NULL;
    *redis = (struct redis){.loop = loop,
                            .login = login,
                            .handlers = handlers,
                            .sentinels = {loop, servers, url, login, .current = url->count - 1,
                                          .trouble = {"no Sentinel answers"}},
                            .server = servers[0],
                            .commands = {.on_failure = on_line_failure, .owner = redis},
                            .channel = {.on_failure = on_line_failure, .owner = redis},
                            .timer = evtimer_new(loop, on_tick, redis),
                            .since_ms = clock_ms()};
    if (!redis->timer) {
        free(redis);
        return NULL;
    }
    timer_after(redis->timer, 0);
    return redis;
}

void redis_free(struct redis *redis)
{
    if (!redis)
        return;
    close_lines(redis);
    sentinels_close(&redis->sentinels);
    event_free(redis->timer);
    free(redis);
}
