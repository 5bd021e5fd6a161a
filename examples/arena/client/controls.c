/* Keys. A terminal does not tell when one is let go, so each press lasts for a few ticks. */
#include <curses.h>
#include <limits.h>
#include <stdlib.h>
#include <wctype.h>

#include "client/screen.h"

enum {
    TICKS_PER_PRESS = 3,
    DEGREES_PER_PRESS = 6,
    ESCAPE = 27,
    RUB_OUT = 127
};

static void walk(struct controls *controls, int32_t bearing)
{
    controls->bearing = bearing;
    controls->walk_ticks = TICKS_PER_PRESS;
}

static void type(struct controls *controls, struct player *player, wint_t key)
{
    size_t length = wcslen(controls->typed);
    char text[MAX_TYPED * MB_LEN_MAX + 1];

    if (key == '\n' && length > 0 && wcstombs(text, controls->typed, sizeof text) < sizeof text)
        player_say(player, text);
    if (key == '\n' || key == ESCAPE)
        *controls = (struct controls){.swapped = controls->swapped};
    else if (key == RUB_OUT || key == '\b')
        controls->typed[length - (length > 0)] = L'\0';
    else if (iswprint(key) && length < MAX_TYPED)
        controls->typed[length] = (wchar_t)key;
}

static void act(struct controls *controls, struct player *player, wint_t key)
{
    switch (towlower(key)) {
    case 'w':
        walk(controls, 0);
        break;
    case 's':
        walk(controls, 180);
        break;
    case 'q':
        walk(controls, -90);
        break;
    case 'e':
        walk(controls, 90);
        break;
    case 'a':
        controls->turn -= DEGREES_PER_PRESS;
        break;
    case 'd':
        controls->turn += DEGREES_PER_PRESS;
        break;
    case ' ':
        controls->fires = true;
        break;
    case 't':
    case '\n':
        controls->typing = true;
        break;
    case '\t':
        controls->swapped = !controls->swapped;
        break;
    case ESCAPE:
        player_leave(player);
        break;
    default:
        break;
    }
}

/* 0 for one that means nothing here. */
static wint_t plain_key(wint_t special, bool typing)
{
    if (special == KEY_BACKSPACE || special == KEY_ENTER)
        return special == KEY_ENTER ? '\n' : RUB_OUT;
    if (typing)
        return 0;
    return special == KEY_UP      ? 'w'
           : special == KEY_DOWN  ? 's'
           : special == KEY_LEFT  ? 'a'
           : special == KEY_RIGHT ? 'd'
                                  : 0;
}

void controls_read(struct controls *controls, struct player *player)
{
    wint_t key;

    for (int kind; (kind = get_wch(&key)) != ERR;) {
        if (kind == KEY_CODE_YES)
            key = plain_key(key, controls->typing);
        if (controls->typing)
            type(controls, player, key);
        else
            act(controls, player, key);
    }
}

struct intent controls_take_intent(struct controls *controls)
{
    struct intent intent = {controls->turn, controls->walk_ticks > 0, controls->bearing,
                            controls->fires};

    controls->walk_ticks -= intent.walks;
    controls->turn = 0;
    controls->fires = false;
    return intent;
}
