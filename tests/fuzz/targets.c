#include "fuzz.h"

const struct target targets[] = {
    {"wire", fuzz_wire},
    {"tickets", fuzz_tickets},
    {"settings", fuzz_settings},
    {"files", fuzz_files},
    {"replays", fuzz_replays},
    {"players", fuzz_players},
    {"datagrams", fuzz_datagrams},
    {"admin", fuzz_admin},
    {"library", fuzz_library},
#ifdef WITH_REDIS
    {"cluster", fuzz_cluster},
#endif
#ifdef WITH_ARENA
    {"arena_maps", fuzz_arena_maps},
    {"arena_messages", fuzz_arena_messages},
#endif
    {NULL, NULL},
};
