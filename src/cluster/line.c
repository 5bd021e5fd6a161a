#include "cluster/line.h"

#include <hiredis/adapters/libevent.h>

/* hiredis frees the context after either callback has told of a failure. */
static void on_closed(const redisAsyncContext *context, int status)
{
    struct line *line = context->data;

    line->context = NULL;
    if (status != REDIS_OK)
        line->on_failure(line->owner, context->errstr);
}

static void on_connected(const redisAsyncContext *context, int status)
{
    if (status != REDIS_OK)
        on_closed(context, status);
}

bool line_open(struct line *line, struct event_base *loop, const struct address *server,
               const struct redis_login *login, redisCallbackFn *on_login)
{
    redisAsyncContext *context = redisAsyncConnect(ip_format(&server->ip).text, server->port);

    if (!context || context->err || redisLibeventAttach(context, loop) != REDIS_OK) {
        line->on_failure(line->owner, context ? context->errstr : "out of memory");
        if (context)
            redisAsyncFree(context);
        return false;
    }
    line->context = context;
    context->data = line;
    redisAsyncSetConnectCallback(context, on_connected);
    redisAsyncSetDisconnectCallback(context, on_closed);
    if (login->user[0])
        redisAsyncCommand(context, on_login, NULL, "AUTH %s %s", login->user, login->password);
    else if (login->password[0])
        redisAsyncCommand(context, on_login, NULL, "AUTH %s", login->password);
    return true;
}

void line_close(struct line *line)
{
    redisAsyncContext *context = line->context;

    line->context = NULL;
    if (context)
        redisAsyncFree(context);
}

void *line_owner(const redisAsyncContext *context)
{
    return ((const struct line *)context->data)->owner;
}

struct bytes reply_string(const redisReply *reply)
{
    if (!reply || reply->type != REDIS_REPLY_STRING)
        return bytes_of("");
    return (struct bytes){(const uint8_t *)reply->str, reply->len};
}

static const redisReply *element(const redisReply *reply, size_t index)
{
    return reply && reply->type == REDIS_REPLY_ARRAY && index < reply->elements
               ? reply->element[index]
               : NULL;
}

struct bytes reply_string_at(const redisReply *reply, size_t index)
{
    return reply_string(element(reply, index));
}

int64_t reply_integer_at(const redisReply *reply, size_t index)
{
    const redisReply *number = element(reply, index);

    return number && number->type == REDIS_REPLY_INTEGER ? number->integer : -1;
}
