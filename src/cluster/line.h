/* One connection to Redis or a Sentinel. hiredis 0.14 has no time-outs, so its owner keeps them. */
#pragma once

#include <event2/event_struct.h>
#include <hiredis/async.h>

#include "cluster/url.h"

/* Starts zeroed, and does not move while it is open. */
struct line {
    redisAsyncContext *context;                         /* NULL once it has failed or been closed */
    void (*on_failure)(void *owner, const char *cause); /* must not close any line */
    void *owner;
    struct event readable;
    struct event writable;
};

/* Commands can follow at once. The answer to the login goes to `on_login`, which may be NULL. */
bool line_open(struct line *line, struct event_base *loop, const struct address *server,
               const struct redis_login *login, redisCallbackFn *on_login);

/* Commands that are still unanswered get a NULL reply. */
void line_close(struct line *line);

/* For a callback: the `owner` of the line that a reply came on. */
void *line_owner(const redisAsyncContext *context);

/* Empty unless it is a string, or an array with a string at that index. */
struct bytes reply_string(const redisReply *reply);
struct bytes reply_string_at(const redisReply *reply, size_t index);

/* -1 unless it is an array with an integer at that index. */
int64_t reply_integer_at(const redisReply *reply, size_t index);
