/* ban, unban and bans. A change holds at once, and is acknowledged when it is on the disk. */
#include <ctype.h>

#include "admin/internal.h"
#include "base/log.h"
#include "base/text.h"
#include "store/ban_file.h"

static void on_saved(void *context, handle who, int cause)
{
    struct admin *admin = context;
    struct manager *manager = handle_get(&admin->managers, who);

    if (cause != 0)
        log_error("cannot write " BAN_FILE ": %s", strerror(cause));
    if (!manager)
        return;
    if (cause == 0)
        manager_reply(manager, json_incref(manager->held_reply));
    else
        manager_refuse(manager, FAILURE_FAILED,
                       "in force, but only until a restart: cannot write " BAN_FILE ": %s",
                       strerror(cause));
    json_decref(manager->held_reply);
    manager->held_reply = NULL;
}

static void save_and_reply(struct manager *manager, json_t *reply)
{
    struct admin *admin = manager->admin;

    json_object_set_new(reply, "ok", json_true());
    manager->held_reply = reply;
    manager_defer(manager);
    ban_file_save(admin->parts.disk, admin->parts.bans, on_saved, admin, manager->self);
}

static struct bans *bans_in_force(const struct manager *manager)
{
    struct bans *bans = manager->admin->parts.bans;

    bans_remove_expired(bans, clock_now().unix_time);
    return bans;
}

static json_t *report_ban(const struct ban *ban)
{
    return json_pack("{s:s, s:I, s:s}", "address", prefix_format(&ban->range).text, "expires",
                     (json_int_t)ban->expires, "reason", ban->reason);
}

static bool take_range(struct bytes *arguments, struct prefix *range, struct error *error)
{
    struct bytes word = text_take_word(arguments);

    return prefix_parse(word, range) ||
           fail(error, "expected an address or a range such as 192.0.2.0/24, not %s",
                text_quote(word).text);
}

/* A duration is one word, or a number and its unit. Without one, a ban never expires. */
static bool take_expiry(struct bytes *arguments, int64_t *expires, struct error *error)
{
    struct bytes after_one = *arguments;
    struct bytes one = text_take_word(&after_one);
    struct bytes after_two = after_one;
    struct bytes second = text_take_word(&after_two);
    struct bytes two = {one.data, (size_t)(second.data + second.size - one.data)};
    uint64_t ms = 0;

    *expires = 0;
    if (text_is(one, "forever"))
        *arguments = after_one;
    if (one.size == 0 || !(isdigit(one.data[0]) || one.data[0] == '-'))
        return true;
    if (text_to_duration(two, &ms))
        *arguments = after_two;
    else if (text_to_duration(one, &ms))
        *arguments = after_one;

    /* Part of this second has gone, and a ban must not be shorter than was asked. */
    *expires = clock_now().unix_time + (int64_t)howmany(ms, 1000) + 1;
    return ms > 0 || fail(error, "%s is not a duration such as 90 (seconds), 2h, 7d or forever",
                          text_quote(one).text);
}

void command_ban(struct manager *manager, struct bytes arguments)
{
    const struct ban *ban = NULL;
    struct prefix range;
    struct error error;
    int64_t expires;

    if (take_range(&arguments, &range, &error) && take_expiry(&arguments, &expires, &error))
        ban = bans_add(bans_in_force(manager), &range, expires, arguments, &error);
    if (!ban) {
        manager_refuse(manager, FAILURE_USAGE, "%s", error.text);
        return;
    }
    log_info("banned %s: %s", prefix_format(&range).text, text_quote(arguments).text);

    json_t *reply = report_ban(ban);
    json_object_set_new(reply, "disconnected",
                        json_integer(hub_expel(manager->admin->parts.hub, &range)));
    save_and_reply(manager, reply);
}

void command_unban(struct manager *manager, struct bytes arguments)
{
    struct prefix range;
    struct error error;

    if (!take_range(&arguments, &range, &error)) {
        manager_refuse(manager, FAILURE_USAGE, "%s", error.text);
    } else if (arguments.size > 0) {
        manager_refuse(manager, FAILURE_USAGE, "unban takes one address or range");
    } else if (!bans_remove(bans_in_force(manager), &range)) {
        manager_refuse(manager, FAILURE_NOT_FOUND, "there is no ban on exactly %s",
                       prefix_format(&range).text);
    } else {
        log_info("lifted the ban on %s", prefix_format(&range).text);
        save_and_reply(manager, json_object());
    }
}

static json_t *next_ban(const struct manager *manager, uint32_t *cursor)
{
    const struct ban *ban = bans_next(manager->admin->parts.bans, cursor);

    return ban ? report_ban(ban) : NULL;
}

void command_bans(struct manager *manager, struct bytes arguments UNUSED)
{
    static const struct listing listing = {"bans", next_ban};

    bans_in_force(manager);
    manager_list(manager, &listing);
}
