/* The layout: a status line, a large view beside a small one and the scores, then the chat. */
#include "client/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/views.h"

enum {
    LEAST_COLUMNS = 60,
    LEAST_LINES = 16,
    SHOWN_CHAT = 4,
    SHOWN_SCORES = 5,
    HEALTH_BAR = 10,
};

static const wchar_t *glyphs;

bool screen_open(struct failure *failure)
{
    setlocale(LC_CTYPE, "");
    glyphs =
        strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? L" ·░▒▓██●+→↘↓↙←↖↑↗" : L" .:=%#@o+>\\v/<\\^/";
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return failed(failure, "This is not a terminal: try --bot");
    if (!newterm(NULL, stdout, stdin))
        return failed(failure, "This terminal is not known: check TERM");
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(TICK_MS);
    curs_set(0);
    start_color();
    use_default_colors();
    for (int colour = RED; colour < COLOURS; colour++)
        init_pair((short)colour, (short)colour, -1);
    return true;
}

void screen_close(void)
{
    endwin();
}

static void put_glyph(enum glyph glyph, enum colour colour)
{
    attr_set(glyph >= GLYPH_SHOT ? A_BOLD : A_NORMAL, (short)colour, NULL);
    addnwstr(&glyphs[glyph], 1);
    attr_set(A_NORMAL, 0, NULL);
}

/* Text from the network: as much as fits in `width` columns, and nothing that is not printable. */
static void put_text(int line, int column, int width, const char *text)
{
    mbstate_t state = {0};

    move(line, column);
    while (*text) {
        wchar_t character;
        size_t size = mbrtowc(&character, text, strlen(text), &state);

        if (size > strlen(text) || wcwidth(character) < 0) {
            character = L'?';
            size = 1;
            state = (mbstate_t){0};
        }
        if ((width -= wcwidth(character)) < 0)
            break;
        addnwstr(&character, 1);
        text += size;
    }
}

static void draw_view(const struct player *player, bool from_above, int top, int left, int height,
                      int width)
{
    static struct canvas canvas;

    canvas.height = height < CANVAS_MAX_HEIGHT ? height : CANVAS_MAX_HEIGHT;
    canvas.width = width < CANVAS_MAX_WIDTH ? width : CANVAS_MAX_WIDTH;
    (from_above ? view_from_above : view_from_within)(&canvas, player);
    for (int y = 0; y < canvas.height; y++) {
        move(top + y, left);
        for (int x = 0; x < canvas.width; x++)
            put_glyph(canvas.marks[y][x].glyph, canvas.marks[y][x].colour);
    }
}

static void draw_status(const struct player *player)
{
    double share = player->health / player->map.rules.health;
    int32_t ping = player_ping_ms(player);

    mvprintw(0, 0, "Health %3d ", player->health);
    for (int i = 0; i < HEALTH_BAR; i++)
        put_glyph(i < share * HEALTH_BAR ? GLYPH_SOLID : GLYPH_FAINT, share > 0.3 ? GREEN : RED);
    if (ping >= 0)
        printw("  Ping %d ms, %s", ping,
               imperium_get(player->client, IMPERIUM_GET_ROUTE) == IMPERIUM_ROUTE_UDP ? "UDP"
                                                                                      : "TCP");
    attr_set(A_BOLD, 0, NULL);
    put_text(0, getcurx(stdscr) + 2, COLS - getcurx(stdscr) - 2,
             player->status[0] ? player->status : player->map.title);
    attr_set(A_NORMAL, 0, NULL);
}

static int by_score(const void *a, const void *b)
{
    const struct object *one = *(const struct object *const *)a;
    const struct object *other = *(const struct object *const *)b;

    return one->kills != other->kills ? (one->kills < other->kills) - (one->kills > other->kills)
                                      : strcmp(one->name, other->name);
}

static void draw_scores(const struct player *player, int top, int left)
{
    const struct object *players[MAX_PLAYERS];
    const struct object *object;
    size_t count = 0;

    for (struct replica_ref ref = {0};
         count < MAX_PLAYERS && (object = replica_next(player->world, &ref));)
        if (object->kind == OBJECT_PLAYER)
            players[count++] = object;
    qsort(players, count, sizeof(const struct object *), by_score);
    mvaddstr(top, left, "Kills Deaths");
    for (size_t i = 0; i < count && i < SHOWN_SCORES; i++) {
        bool is_self = players[i] == replica_find(player->world, player->self);

        attr_set(A_NORMAL, is_self ? GREEN : 0, NULL);
        mvprintw(++top, left, "%5d %6d", players[i]->kills, players[i]->deaths);
        put_text(top, left + 14, COLS - left - 14, players[i]->name);
    }
    attr_set(A_NORMAL, 0, NULL);
}

static void draw_chat(const struct player *player, const struct controls *controls)
{
    for (uint32_t age = 1; age <= SHOWN_CHAT && age <= player->chat_count; age++)
        put_text(LINES - 1 - (int)age, 0, COLS,
                 player->chat[(player->chat_count - age) % CHAT_LINES]);
    attr_set(A_REVERSE, 0, NULL);
    if (controls->typing)
        mvprintw(LINES - 1, 0, " Say: %ls_", controls->typed);
    else
        mvaddnstr(LINES - 1, 0,
                  " W S walk  A D turn  Q E sidestep  Space fire  T talk  Tab views  Esc leave ",
                  COLS);
    attr_set(A_NORMAL, 0, NULL);
}

void screen_draw(const struct player *player, const struct controls *controls)
{
    int height = LINES - SHOWN_CHAT - 2;
    int width = COLS * 2 / 3;
    int small_height = height - SHOWN_SCORES - 1;

    erase();
    if (player->state != PLAYING) {
        put_text(0, 0, COLS, player->status);
    } else if (COLS < LEAST_COLUMNS || LINES < LEAST_LINES) {
        printw("The game needs %d columns and %d lines.", LEAST_COLUMNS, LEAST_LINES);
    } else {
        draw_status(player);
        draw_view(player, controls->swapped, 1, 0, height, width);
        draw_view(player, !controls->swapped, 1, width + 1, small_height, COLS - width - 1);
        draw_scores(player, 1 + small_height, width + 1);
        draw_chat(player, controls);
    }
    refresh();
}
