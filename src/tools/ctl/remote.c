#include "tools/ctl/remote.h"

#include "base/text.h"
#include "tools/ctl/link.h"
#include "tools/ctl/request.h"

json_t *remote_failure(const char *code, const struct error *error)
{
    uint8_t valid[UTF8_MAX * sizeof error->text];
    size_t size = 0;

    /* A path may be any bytes, and JSON holds only UTF-8. */
    for (struct bytes text = bytes_of(error->text); text.size > 0;) {
        uint32_t character = text_take(&text);
        size += text_encode(character == TEXT_INVALID ? '?' : character, valid + size);
    }
    return json_pack("{s:s%, s:s}", "error", (const char *)valid, size, "code", code);
}

bool remote_failed_with(const json_t *reply, const char *code)
{
    const char *found = json_string_value(json_object_get(reply, "code"));

    return json_object_get(reply, "error") && found && strcmp(found, code) == 0;
}

/* Returns the reply to `auth`, a failure if there is no token, or NULL if the link broke. */
static json_t *authenticate(struct link *link, const struct target *target, struct error *error)
{
    struct token token;
    char line[sizeof "auth \n" + sizeof token.text];

    if (!target_read_token(target, &token, error)) {
        fail(error, "this command needs the token: %s", error->text);
        return remote_failure("unauthorized", error);
    }
    snprintf(line, sizeof line, "auth %s\n", token.text);

    json_t *reply = link_ask(link, line, error);
    explicit_bzero(&token, sizeof token);
    explicit_bzero(line, sizeof line);
    if (!remote_failed_with(reply, "unauthorized"))
        return reply;
    json_decref(reply);
    fail(error, "the server refused the token in %s (it reads a new one on SIGHUP)",
         target->token_file);
    return remote_failure("unauthorized", error);
}

/* A refused command has changed nothing, so it is safe to send again. */
static json_t *converse(struct link *link, const struct target *target,
                        const struct request *request, struct error *error)
{
    if (!request->gains_from_token) {
        json_t *reply = link_ask(link, request->line, error);

        if (!remote_failed_with(reply, "unauthorized"))
            return reply;
        json_decref(reply);
    }

    json_t *answer = authenticate(link, target, error);
    bool can_do_without = request->gains_from_token && !target->token_file_was_named;

    if (!answer || (json_object_get(answer, "error") && !can_do_without))
        return answer;
    json_decref(answer);
    return link_ask(link, request->line, error);
}

json_t *remote_run(const struct target *target, char *const *words, uint64_t timeout_ms)
{
    struct request request;
    struct error error;
    struct link link;
    json_t *reply = NULL;

    if (!request_compose(&request, words, &error))
        return remote_failure("usage", &error);
    if (link_open(&link, target->host, target->port, timeout_ms, &error))
        reply = converse(&link, target, &request, &error);
    link_close(&link);
    if (reply)
        return reply;
    fail(&error, "%s port %u: %s", target->host, target->port, error.text);
    return remote_failure("unreachable", &error);
}
