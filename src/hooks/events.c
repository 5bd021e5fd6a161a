/* The hub's proposals and happenings, as events for the scripts' handlers. */
#include "base/text.h"
#include "hooks/internal.h"

#define EVENT_KEY "event" /* in the registry: the one table that all its handlers get */

/* One event on its way through its handlers. It has a proposal or a happening. */
struct dispatch {
    enum trigger trigger;
    struct proposal *proposal;
    const struct happening *happening;
    lua_Integer token; /* of the handler whose turn it is */
    bool has_table;
    bool denied;
};

static void describe_proposal(lua_State *lua, const struct proposal *proposal)
{
    if (proposal->game)
        table_set_game(lua, proposal->game);
    if (proposal->kind == PROPOSE_PAIR)
        return;
    table_set_text(lua, "name", proposal->name);
    table_set_text(lua, "address", bytes_of(ip_format(&proposal->ip).text));
    table_set_number(lua, "protocol", proposal->protocol);
    if (proposal->kind == PROPOSE_LOGIN) {
        table_set_boolean(lua, "ticket", proposal->has_ticket);
    } else if (proposal->kind == PROPOSE_ANNOUNCE) {
        table_set_number(lua, "scenario", proposal->scenario);
        table_set_boolean(lua, "private", proposal->is_private);
    } else if (proposal->kind == PROPOSE_CHAT) {
        table_set_text(lua, "channel", bytes_of(proposal->is_private ? "opponent" : "lobby"));
        table_set_text(lua, "text", proposal->text);
    } else if (proposal->kind == PROPOSE_RESOURCE) {
        table_set_text(lua, "resource", proposal->text);
    }
}

static void describe_happening(lua_State *lua, const struct happening *happening)
{
    if (happening->kind == MATCH_STARTED) {
        table_set_game(lua, &happening->record->game);
    } else if (happening->kind == MATCH_ENDED) {
        table_set_game(lua, &happening->record->game);
        lua_newtable(lua);
        table_set_record(lua, happening->record);
        lua_setfield(lua, -2, "record");
    } else {
        table_set_player(lua, happening->player);
        table_set_text(lua, "reason", bytes_of(reason_label(happening->reason)));
    }
}

/* Takes the value on top of the stack. Empty if that is not a line of text. */
static struct bytes keep_text(lua_State *lua, char out[static TEXT_SIZE])
{
    struct bytes text = {0};

    if (lua_type(lua, -1) == LUA_TSTRING)
        text.data = (const uint8_t *)lua_tolstring(lua, -1, &text.size);
    if (!text_is_presentable(text, CHAT_MAX_CHARACTERS) || !bytes_to_string(text, out, TEXT_SIZE))
        out[0] = '\0';
    lua_pop(lua, 1);
    return bytes_of(out);
}

static void read_verdict(lua_State *lua, struct dispatch *dispatch)
{
    struct hooks *hooks = rules_of(lua)->hooks;
    struct proposal *proposal = dispatch->proposal;

    lua_getfield(lua, -1, "deny");
    dispatch->denied = lua_toboolean(lua, -1);
    if (keep_text(lua, hooks->reason).size > 0)
        proposal->reason = hooks->reason;
    if (dispatch->denied || proposal->kind != PROPOSE_CHAT)
        return;
    lua_getfield(lua, -1, "text");
    proposal->text = keep_text(lua, hooks->text);
    if (proposal->text.size == 0)
        luaL_error(lua, "e.text must be 1 to %d characters of UTF-8, with no control character",
                   CHAT_MAX_CHARACTERS);
}

static int call_handler(lua_State *lua)
{
    struct dispatch *dispatch = lua_touserdata(lua, 1);

    if (!dispatch->has_table) {
        lua_newtable(lua);
        if (dispatch->proposal)
            describe_proposal(lua, dispatch->proposal);
        else
            describe_happening(lua, dispatch->happening);
        lua_setfield(lua, LUA_REGISTRYINDEX, EVENT_KEY);
        dispatch->has_table = true;
    }
    lua_getfield(lua, LUA_REGISTRYINDEX, EVENT_KEY);
    binding_push(lua, dispatch->token);
    lua_pushvalue(lua, -2);
    lua_call(lua, 1, 0);
    if (dispatch->proposal)
        read_verdict(lua, dispatch);
    return 0;
}

/* A handler may remove any handler. One that it adds waits for the next event. */
static void run_handlers(struct hooks *hooks, struct dispatch *dispatch)
{
    struct rules *rules = hooks->rules;
    struct binding *binding = rules ? TAILQ_FIRST(&rules->bindings[dispatch->trigger]) : NULL;
    struct error error;

    if (!binding)
        return;

    lua_Integer last = rules->last_token;
    uint64_t deadline_us = hooks_deadline_us(hooks);
    for (; !dispatch->denied && binding && binding->token <= last; binding = rules->next_handler) {
        if (cage_clock_us() > deadline_us) {
            hooks_report(hooks, binding->where,
                         &(struct error){"not run, nor any after it: the event is out of time"});
            dispatch->denied = true;
            break;
        }
        rules->next_handler = TAILQ_NEXT(binding, in_rules);
        dispatch->token = binding->token;
        if (!hooks_call(binding, call_handler, dispatch, &error) && dispatch->proposal)
            dispatch->denied = true;
    }
    hooks_settle(hooks);
}

static bool allows(void *hooks, struct proposal *proposal)
{
    static const enum trigger triggers[] = {
        [PROPOSE_LOGIN] = ON_LOGIN, [PROPOSE_ANNOUNCE] = ON_ANNOUNCE,
        [PROPOSE_JOIN] = ON_JOIN,   [PROPOSE_PAIR] = ON_PAIR,
        [PROPOSE_CHAT] = ON_CHAT,   [PROPOSE_RESOURCE] = ON_RESOURCE,
    };
    struct dispatch dispatch = {triggers[proposal->kind], .proposal = proposal};

    run_handlers(hooks, &dispatch);
    return !dispatch.denied;
}

static void observe(void *hooks, const struct happening *happening)
{
    static const enum trigger triggers[] = {
        [MATCH_STARTED] = ON_MATCH_START, [MATCH_ENDED] = ON_MATCH_END, [LOGGED_OUT] = ON_LOGOUT};

    run_handlers(hooks, &(struct dispatch){triggers[happening->kind], .happening = happening});
}

struct house_rules events_house_rules(struct hooks *hooks)
{
    return (struct house_rules){allows, observe, hooks};
}
