/*
 * arena-traffic: what one player's updates weigh, beside full snapshots in the same encoding. The
 * game's own bots fight under its own rules, with no network or clock, so every run is the same.
 */
#include <stdlib.h>

#include "client/bot.h"
#include "referee/game.h"

enum {
    TICKS = 60 * TICKS_PER_SECOND,
    ROUND_TRIP_TICKS = 2,
    ONE_LOST_IN = 20, /* of updates, and of acks */
};

static void *needed(void *memory)
{
    if (!memory) {
        perror("arena-traffic");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static void ignore_kill(void *context, const char *killer, const char *victim)
{
    (void)context, (void)killer, (void)victim;
}

static void play(struct game *game, struct fighter *fighter)
{
    const struct object *self = replica_find(game->world, fighter->body);
    struct intent intent = bot_think(&(struct player){.state = PLAYING,
                                                      .map = game->map,
                                                      .world = game->world,
                                                      .self = fighter->body,
                                                      .pose = {self->at, self->heading}});
    int32_t heading = (self->heading + intent.turn + 360) % 360;
    struct point step = point_towards(heading + intent.bearing, per_tick(game->map.rules.speed));

    game_move(game, fighter,
              &(struct move){.sequence = fighter->last_move + 1,
                             .heading = heading,
                             .steps_before = (uint32_t)self->steps,
                             .count = intent.walks,
                             .steps = {step}});
    if (intent.fires && game->tick >= fighter->loaded_at)
        game_shoot(game, fighter, heading);
}

/* Returns the size of a tick's packets. They are lost if `copy` is NULL. */
static size_t send_tick(struct replica_sender *sender, struct replica_world *copy)
{
    uint8_t packet[IMPERIUM_SAFE_DATAGRAM];
    size_t total = 0;

    for (size_t size; (size = replica_write(sender, packet, sizeof packet)) > 0; total += size)
        if (copy)
            replica_apply(copy, packet, size);
    return total;
}

/* A crowd would pile up on a map's few spawn points, and stand still there, which costs little. */
static void spawn_anywhere(struct map *map)
{
    map->spawn_count = 0;
    for (int32_t y = CELL / 2; y < map->size * CELL; y += CELL)
        for (int32_t x = CELL / 2; x < map->size * CELL && map->spawn_count < MAX_SPAWNS; x += CELL)
            if (map_at(map, (struct point){x, y}) == FLOOR)
                map->spawns[map->spawn_count++] = (struct spawn){{x, y}, 0};
}

static void measure(const struct map *map, int players)
{
    struct game game = {*map, needed(replica_world_new(&object_schema)), .on_kill = ignore_kill};
    struct replica_world *copy = needed(replica_world_new(&object_schema));
    struct replica_sender *sender = needed(replica_sender_new(game.world));
    struct replica_ack acks[ROUND_TRIP_TICKS] = {0};
    struct fighter fighters[MAX_PLAYERS];
    size_t deltas = 0, snapshots = 0;

    for (int i = 0; i < players; i++) {
        char name[NAME_SIZE];

        snprintf(name, sizeof name, "player %d", i + 1);
        game_enter(&game, &fighters[i], name);
    }
    for (int tick = 1; tick <= TICKS; tick++) {
        for (int i = 0; i < players; i++)
            play(&game, &fighters[i]);
        game_tick(&game);
        if (tick % ONE_LOST_IN != ONE_LOST_IN / 2)
            replica_acknowledge(sender, acks[tick % ROUND_TRIP_TICKS]);
        deltas += send_tick(sender, tick % ONE_LOST_IN ? copy : NULL);
        acks[tick % ROUND_TRIP_TICKS] = replica_ack_of(copy);

        struct replica_sender *fresh = needed(replica_sender_new(game.world));
        snapshots += send_tick(fresh, NULL);
        replica_sender_free(fresh);
    }
    printf("| %d | %zu | %zu |\n", players, deltas / TICKS, snapshots / TICKS);
    replica_sender_free(sender);
    replica_world_free(copy);
    replica_world_free(game.world);
}

int main(int argc, char **argv)
{
    struct failure failure = {"Usage: arena-traffic CONTAINER"};
    struct map map = {0};

    if (argc != 2 || !map_load(&map, argv[1], &failure)) {
        fprintf(stderr, "%s\n", failure.text);
        map_clear(&map);
        return EXIT_FAILURE;
    }
    spawn_anywhere(&map);
    puts("| Players | Bytes a tick, as deltas | As full snapshots |\n|---|---|---|");
    for (int players = 2; players <= MAX_PLAYERS; players *= 4)
        measure(&map, players);
    map_clear(&map);
    return EXIT_SUCCESS;
}
