/*
 * A property test, which needs only this folder:  cc *.c && ./a.out [FIRST_SEED [COUNT]]
 *
 * Each seed picks a world's churn, and for each copy a link and a time to join. After every packet,
 * each id in the copy must be as the owner had it at some tick, and no earlier a tick than before.
 * When the world comes to rest the copies must reach it, over the same bad links, and senders must
 * fall silent.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "replica.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

enum {
    IDS = 40,
    COPIES = 3,
    BUSY_TICKS = 150,
    MOST_TICKS = 5000,
    MOST_BYTES = 1200,
    MOST_IN_FLIGHT = 256,
};

struct thing {
    int32_t x, y;
    int32_t health;
    char name[12];
    int32_t score;
};

static const struct replica_field fields[] = {
    REPLICA_NUMBER(struct thing, 0, x),      REPLICA_NUMBER(struct thing, 0, y),
    REPLICA_NUMBER(struct thing, 1, health), REPLICA_TEXT(struct thing, 2, name),
    REPLICA_NUMBER(struct thing, 2, score),
};
static const struct replica_schema schema = {fields, sizeof fields / sizeof fields[0],
                                             sizeof(struct thing), IDS};

/* A world as the interface shows it. A free id is all zeros. */
struct picture {
    struct {
        uint32_t generation;
        struct thing thing;
    } ids[IDS];
};

/* A packet, or an ack if its size is 0. */
struct parcel {
    uint32_t due;
    size_t size;
    uint8_t bytes[MOST_BYTES];
    struct replica_ack ack;
};

struct link {
    uint32_t joins_at, loss, doubling, most_delay, budget;
    size_t mtu;
    struct replica_sender *sender;
    struct replica_world *copy;
    uint32_t seen[IDS]; /* the earliest tick that each id of the copy can be from */
    uint32_t in_flight;
    struct parcel parcels[MOST_IN_FLIGHT];
};

static unsigned long seed;
static uint64_t random_state;
static uint32_t now;
static struct picture history[BUSY_TICKS + 1];

static _Noreturn void fail(const char *condition, int line)
{
    fprintf(stderr, "seed %lu, tick %u, line %d: %s\n", seed, now, line, condition);
    exit(EXIT_FAILURE);
}

/* From 0 to before `limit`. */
static uint32_t roll(uint32_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(random_state >> 33) % limit;
}

static struct picture picture_of(const struct replica_world *world)
{
    struct picture picture = {0};
    const struct thing *thing;

    for (struct replica_ref ref = {0}; (thing = replica_next(world, &ref));) {
        picture.ids[ref.id].generation = ref.generation;
        picture.ids[ref.id].thing = *thing;
    }
    return picture;
}

static bool shows(const struct replica_world *world, const struct picture *expected)
{
    struct picture picture = picture_of(world);

    return memcmp(&picture, expected, sizeof picture) == 0;
}

/* The owner. There are few values, so that they often change back. */

static void change(struct thing *thing)
{
    static const int32_t values[] = {0, 1, -1, 300, INT32_MAX, INT32_MIN};
    static const char names[][sizeof thing->name] = {"", "ann", "eleven long"};
    int32_t *numbers[] = {&thing->x, &thing->y, &thing->health, &thing->score};
    uint32_t which = roll(5);

    if (which < 4)
        *numbers[which] = values[roll(sizeof values / sizeof values[0])];
    else
        memcpy(thing->name, names[roll(sizeof names / sizeof names[0])], sizeof thing->name);
}

static void churn(struct replica_world *world, uint32_t percent)
{
    struct replica_ref gone = {0};
    struct thing *thing;

    for (struct replica_ref ref = {0}; (thing = replica_next(world, &ref));) {
        while (roll(100) < percent)
            change(thing);
        if (roll(1000) < percent) {
            replica_remove(world, ref);
            gone = ref;
        }
    }
    for (struct replica_ref ref; roll(100) < percent && (thing = replica_create(world, &ref));)
        change(thing);
    CHECK(!replica_find(world, gone));
}

/* The link */

static void post(struct link *link, struct parcel *parcel)
{
    do {
        parcel->due = now + roll(link->most_delay + 1);
        if (roll(100) >= link->loss && link->in_flight < MOST_IN_FLIGHT)
            link->parcels[link->in_flight++] = *parcel;
    } while (roll(100) < link->doubling);
}

static void check_against_history(struct link *link)
{
    struct picture picture = picture_of(link->copy);

    for (uint32_t id = 0; id < IDS; id++)
        while (memcmp(&picture.ids[id], &history[link->seen[id]].ids[id], sizeof picture.ids[id]) !=
               0) {
            link->seen[id]++;
            CHECK(link->seen[id] <= now && link->seen[id] <= BUSY_TICKS);
        }
}

/* On the heap and of its exact size, so that a sanitizer sees any read past its end. */
static bool apply(struct replica_world *copy, const uint8_t *bytes, size_t size)
{
    uint8_t *exact = malloc(size + !size);
    struct picture before = picture_of(copy);
    struct replica_ack ack = replica_ack_of(copy);

    CHECK(exact);

    bool accepted = replica_apply(copy, memcpy(exact, bytes, size), size);
    CHECK(accepted || (shows(copy, &before) && replica_ack_of(copy).latest == ack.latest &&
                       replica_ack_of(copy).earlier == ack.earlier));
    free(exact);
    return accepted;
}

/* A changed byte may well leave a valid packet, so that goes to a copy of no importance. */
static void try_damaged(struct link *link, struct replica_world *spare, struct parcel parcel)
{
    CHECK(!apply(link->copy, parcel.bytes, roll((uint32_t)parcel.size)));
    CHECK(parcel.size == MOST_BYTES || !apply(link->copy, parcel.bytes, parcel.size + 1));

    uint32_t place = roll((uint32_t)parcel.size);
    parcel.bytes[place] = (uint8_t)roll(256);
    apply(spare, parcel.bytes, parcel.size);
}

static void deliver(struct link *link, struct replica_world *spare)
{
    for (uint32_t i = link->in_flight; i-- > 0;) {
        struct parcel *parcel = &link->parcels[i];

        if (parcel->due > now)
            continue;
        if (parcel->size == 0) {
            replica_acknowledge(link->sender, parcel->ack);
        } else {
            try_damaged(link, spare, *parcel);
            CHECK(apply(link->copy, parcel->bytes, parcel->size));
            check_against_history(link);
        }
        *parcel = link->parcels[--link->in_flight];
    }
}

/* Returns whether the sender had anything to say. */
static bool exchange(struct link *link, struct replica_world *spare)
{
    struct parcel parcel = {.ack = replica_ack_of(link->copy)};
    uint32_t sent = 0;

    post(link, &parcel);
    for (; sent < link->budget &&
           (parcel.size = replica_write(link->sender, parcel.bytes, link->mtu));
         sent++) {
        CHECK(parcel.size <= link->mtu);
        post(link, &parcel);
    }
    deliver(link, spare);
    return sent > 0;
}

static void choose(struct link *link, bool late)
{
    memset(link, 0, sizeof *link);
    link->joins_at = late ? 1 + roll(BUSY_TICKS) : 1;
    link->loss = roll(70);
    link->doubling = roll(40);
    link->most_delay = roll(30);
    link->budget = roll(2) ? 1 + roll(3) : UINT32_MAX;
    link->mtu = roll(4) ? replica_least_capacity(&schema) + roll(40) : MOST_BYTES;
    link->copy = replica_world_new(&schema);
    CHECK(link->copy);
}

static void run(void)
{
    static struct link links[COPIES];
    struct replica_world *world = replica_world_new(&schema);
    struct replica_world *spare = replica_world_new(&schema);
    uint32_t percent = 5 + roll(70);
    bool active = true;

    CHECK(world && spare);
    for (struct link *link = links; link < links + COPIES; link++)
        choose(link, link > links);
    for (now = 1; now <= BUSY_TICKS || active; now++) {
        CHECK(now < MOST_TICKS);
        if (now <= BUSY_TICKS) {
            churn(world, percent);
            history[now] = picture_of(world);
        }
        replica_commit(world);
        active = false;
        for (struct link *link = links; link < links + COPIES; link++) {
            if (now == link->joins_at)
                link->sender = replica_sender_new(world);
            CHECK(link->sender || now < link->joins_at);
            active |= link->sender && exchange(link, spare);
        }
    }
    for (struct link *link = links; link < links + COPIES; link++) {
        CHECK(shows(link->copy, &history[BUSY_TICKS]));
        now += link->most_delay;
        deliver(link, spare); /* stragglers must undo nothing */
        CHECK(shows(link->copy, &history[BUSY_TICKS]));
        replica_sender_free(link->sender);
        replica_world_free(link->copy);
    }
    replica_world_free(spare);
    replica_world_free(world);
}

/* One small packet a tick cannot keep up with a world that all changes, but no id may starve. */
static void try_starving(void)
{
    struct replica_world *world = replica_world_new(&schema);
    struct replica_world *copy = replica_world_new(&schema);
    struct replica_sender *sender = world ? replica_sender_new(world) : NULL;
    uint8_t packet[MOST_BYTES];
    struct thing *thing;

    CHECK(copy && sender);
    while (replica_create(world, &(struct replica_ref){0}))
        continue;
    for (int tick = 0; tick < IDS; tick++) {
        for (struct replica_ref ref = {0}; (thing = replica_next(world, &ref));)
            thing->x++;
        replica_commit(world);
        CHECK(apply(copy, packet, replica_write(sender, packet, replica_least_capacity(&schema))));
        replica_acknowledge(sender, replica_ack_of(copy));
    }
    for (struct replica_ref ref = {0}; replica_next(world, &ref);)
        CHECK(replica_find(copy, ref));
    replica_sender_free(sender);
    replica_world_free(copy);
    replica_world_free(world);
}

/* Each is a good creation of id 0, and then one fault. */
static void try_malformed(void)
{
#define AFTER_A_CREATION(rest)                                                                     \
    {                                                                                              \
        "\1\1\0\2\0\1\0\0\0\0\0" rest, 11 + sizeof(rest) - 1                                       \
    }
    static const struct {
        char bytes[40];
        size_t size;
    } good = AFTER_A_CREATION("\1\1\0\0\0\0\0\0"),
      bad[] = {
          AFTER_A_CREATION("\50\1\0\0\0\0\0\0"),                 /* an id out of range */
          AFTER_A_CREATION("\1\0\0\0\0\0\0\0"),                  /* generation 0 */
          AFTER_A_CREATION("\1\1\377\377\377\377\37\0\0\0\0\0"), /* a number of 33 bits */
          AFTER_A_CREATION("\1\1\0\0\0\14twelve chars\0\0"),     /* a text too long */
          AFTER_A_CREATION("\1\1\0\0\0\2a\0\0\0"),               /* a zero in a text */
          AFTER_A_CREATION("\1\1\0\0\0\0\0\377\377\377\377\17"), /* updates that are not there */
      };
    struct replica_world *copy = replica_world_new(&schema);

    CHECK(copy);
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        CHECK(!apply(copy, (const uint8_t *)bad[i].bytes, bad[i].size));
    CHECK(apply(copy, (const uint8_t *)good.bytes, good.size));
    replica_world_free(copy);
}

int main(int argc, char **argv)
{
    unsigned long first = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    unsigned long count = argc > 2 ? strtoul(argv[2], NULL, 10) : 200;

    try_malformed();
    try_starving();
    for (seed = first; seed - first < count; seed++) {
        random_state = seed;
        run();
    }
    printf("%lu seeds passed\n", count);
    return EXIT_SUCCESS;
}
