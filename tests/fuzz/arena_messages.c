/*
 * What the arena's programs send each other. A piece that starts with an even byte is a message to
 * the referee, and one with an odd byte is a packet for a player's copy of the world.
 */
#include <stdlib.h>

#include "fuzz.h"
#include "maptool/drawing.h"
#include "referee/game.h"

enum {
    MAX_PIECES = 32
};

struct fight {
    struct game game;
    struct fighter fighter;
    struct fighter opponent;
    struct replica_sender *sender;
    struct replica_world *true_copy; /* gets the referee's packets */
    struct replica_world *copy;      /* gets the input's */
};

static const struct map *the_map(void)
{
    static struct map map;
    char drawing[] = "health = 25\n>..#\n.#.<\n...#\n";
    struct container container = {0};
    struct failure failure;

    if (!map.cells)
        REQUIRE(drawing_pack(drawing, strlen(drawing), &container, &failure) &&
                map_read(&map, &container, &failure));
    container_clear(&container);
    return &map;
}

static void on_kill(void *context UNUSED, const char *killer, const char *victim)
{
    REQUIRE(strcmp(killer, "ann") == 0 && strcmp(victim, "bob") == 0);
}

static void obey(struct fight *fight, const struct message *message)
{
    if (message->type == MESSAGE_MOVE) {
        REQUIRE(message->move.count <= MAX_STEPS);
        replica_acknowledge(fight->sender, message->move.ack);
        game_move(&fight->game, &fight->fighter, &message->move);
    } else if (message->type == MESSAGE_SHOOT) {
        game_shoot(&fight->game, &fight->fighter, message->heading);
    } else if (message->type == MESSAGE_ACCEPT) {
        REQUIRE(is_plain(bytes_of(message->accept.world)));
    } else if (message->type != MESSAGE_REGISTER) {
        REQUIRE(is_plain(bytes_of(message->text)));
    }
}

/* Whatever a player sends, it stays out of the walls, and gets no more than a step for a tick. */
static void take_message(struct fight *fight, struct bytes bytes)
{
    const struct object *player = replica_find(fight->game.world, fight->fighter.body);
    uint8_t packet[IMPERIUM_SAFE_DATAGRAM];
    struct message message;

    if (!message_decode(bytes.data, bytes.size, &message))
        return;
    obey(fight, &message);
    REQUIRE(map_at(&fight->game.map, player->at) == FLOOR && player->steps <= fight->game.tick + 1);
    REQUIRE(player->heading >= 0 && player->heading < 360);
    game_tick(&fight->game);
    for (size_t size; (size = replica_write(fight->sender, packet, sizeof packet)) > 0;)
        REQUIRE(size <= sizeof packet && replica_apply(fight->true_copy, packet, size));
}

/* The caller frees it. */
static char *printed(const struct replica_world *world)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);

    REQUIRE(file);
    objects_print(world, file);
    REQUIRE(fclose(file) == 0 && is_plain_lines((struct bytes){(const uint8_t *)text, size}));
    return text;
}

/* A packet that is malformed changes nothing, and nor does one that has come before. */
static void take_packet(struct replica_world *copy, struct bytes packet)
{
    char *before = printed(copy);

    if (replica_apply(copy, packet.data, packet.size)) {
        free(before);
        before = printed(copy);
        REQUIRE(replica_apply(copy, packet.data, packet.size));
    }

    char *after = printed(copy);
    REQUIRE(strcmp(before, after) == 0);
    free(before);
    free(after);
}

void fuzz_arena_messages(struct reader *input)
{
    /* A small world is quick to make. */
    struct replica_schema schema = object_schema;
    schema.max_entities = 16;

    struct fight fight = {{*the_map(), replica_world_new(&schema), .on_kill = on_kill},
                          .true_copy = replica_world_new(&schema),
                          .copy = replica_world_new(&schema)};
    REQUIRE(fight.game.world && fight.true_copy && fight.copy);
    fight.sender = replica_sender_new(fight.game.world);
    REQUIRE(fight.sender && game_enter(&fight.game, &fight.fighter, "ann") &&
            game_enter(&fight.game, &fight.opponent, "bob"));
    for (int count = 0; count < MAX_PIECES && input->rest.size > 0; count++) {
        bool is_packet = take_choice(input, 2);
        struct bytes piece = take_piece(input);
        uint8_t *alone = copy_of(piece);

        if (is_packet)
            take_packet(fight.copy, (struct bytes){alone, piece.size});
        else
            take_message(&fight, (struct bytes){alone, piece.size});
        free(alone);
    }
    replica_sender_free(fight.sender);
    replica_world_free(fight.game.world);
    replica_world_free(fight.true_copy);
    replica_world_free(fight.copy);
}
