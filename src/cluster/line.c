#include "cluster/line.h"

#include <event2/event.h>

/* In place of hiredis's own adapter for libevent, which crashes when memory runs out. */

static void on_event(evutil_socket_t fd UNUSED, short what, void *context)
{
    if (what & EV_WRITE)
        redisAsyncHandleWrite(context);
    else
        redisAsyncHandleRead(context);
}

static void watch(struct line *line, struct event *event)
{
    if (event_add(event, NULL) != 0)
        line->on_failure(line->owner, "out of memory");
}

static void add_read(void *line)
{
    watch(line, &((struct line *)line)->readable);
}

static void add_write(void *line)
{
    watch(line, &((struct line *)line)->writable);
}

static void stop_events(void *argument)
{
    struct line *line = argument;

    event_del(&line->readable);
    event_del(&line->writable);
}

static void attach(struct line *line, struct event_base *loop, redisAsyncContext *context)
{
    event_assign(&line->readable, loop, context->c.fd, EV_READ, on_event, context);
    event_assign(&line->writable, loop, context->c.fd, EV_WRITE, on_event, context);
    context->data = context->ev.data = line;
    context->ev.addRead = add_read;
    context->ev.addWrite = add_write;
    context->ev.cleanup = stop_events;
    line->context = context;
}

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

    if (!context || context->err) {
        line->on_failure(line->owner, context ? context->errstr : "out of memory");
        if (context)
            redisAsyncFree(context);
        return false;
    }
    attach(line, loop, context);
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
