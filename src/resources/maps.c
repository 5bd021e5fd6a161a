#include "resources/maps.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"

struct entry {
    uint64_t version; /* of the file whose digest this is; 0 for none yet */
    uint8_t digest[SHA256_DIGEST_LENGTH];
    bool hashing;
    char name[];
};

struct map_table {
    struct entry *by_scenario[UINT16_MAX + 1];
};

void map_table_free(struct map_table *table)
{
    for (size_t i = 0; table && i < ARRAY_SIZE(table->by_scenario); i++)
        free(table->by_scenario[i]);
    free(table);
}

static bool parse_line(struct map_table *table, struct bytes line, struct error *error)
{
    struct bytes first = text_take_word(&line);
    uint64_t scenario;

    if (first.data[0] == '#')
        return true;
    if (!text_to_number(first, UINT16_MAX, &scenario))
        return fail(error, "expected a scenario from 0 to 65535, not %s", text_quote(first).text);
    if (!resource_name_is_valid(line) || line.data[0] == '=' || line.data[0] == '"')
        return fail(error, "expected a path below " RESOURCES_FOLDER "/ after the scenario, not %s",
                    text_quote(line).text);
    if (table->by_scenario[scenario])
        return fail(error, "scenario %u has a map already", (unsigned)scenario);

    struct entry *entry = table->by_scenario[scenario] = calloc(1, sizeof *entry + line.size + 1);
    return entry ? bytes_to_string(line, entry->name, line.size + 1) : fail(error, "out of memory");
}

struct map_table *map_table_load(struct textfile *file, const char *name, struct error *error)
{
    struct map_table *table = calloc(1, sizeof *table);
    struct bytes line;

    if (!table)
        fail_errno(error, "cannot read %s", name);
    while (table && textfile_next(file, &line))
        if (!parse_line(table, line, error)) {
            fail(error, "%s:%u: %s", name, file->line_number, error->text);
            map_table_free(table);
            return NULL;
        }
    return table;
}

static void warn(const struct entry *entry, size_t scenario, const char *cause)
{
    log_noise(LOG_LEVEL_WARNING, "maps unavailable", "cannot send %s, the map of scenario %zu: %s",
              text_quote(bytes_of(entry->name)).text, scenario, cause);
}

void map_table_check(const struct map_table *table)
{
    for (size_t scenario = 0; scenario < ARRAY_SIZE(table->by_scenario); scenario++) {
        const struct entry *entry = table->by_scenario[scenario];
        struct resource *file = entry ? resource_open(bytes_of(entry->name)) : NULL;

        if (entry && !file)
            warn(entry, scenario, resource_strerror(errno));
        resource_release(file);
    }
}

static struct entry *find(const struct maps *maps, uint16_t scenario)
{
    return maps->table ? maps->table->by_scenario[scenario] : NULL;
}

struct hash_job {
    struct disk_job job;
    struct maps *maps;
    uint16_t scenario;
    struct resource *file;
    uint8_t digest[SHA256_DIGEST_LENGTH];
};

static bool hash_file(struct disk_job *disk_job)
{
    struct hash_job *job = CONTAINER_OF(disk_job, struct hash_job, job);
    uint64_t total = resource_size(job->file);
    uint8_t block[64 * 1024];
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool ok = hash && EVP_DigestInit(hash, EVP_sha256());

    for (uint64_t offset = 0; ok && offset < total; offset += sizeof block) {
        size_t size = (size_t)MIN(total - offset, sizeof block);
        ok = resource_read(job->file, offset, block, size) && EVP_DigestUpdate(hash, block, size);
    }
    ok = ok && EVP_DigestFinal(hash, job->digest, NULL);
    EVP_MD_CTX_free(hash);
    errno = EIO;
    return ok;
}

/* The table may have been replaced meanwhile. The version says which file the digest is of. */
static void on_hashed(struct disk_job *disk_job, int cause)
{
    struct hash_job *job = CONTAINER_OF(disk_job, struct hash_job, job);
    struct entry *entry = find(job->maps, job->scenario);

    if (entry) {
        entry->hashing = false;
        entry->version = cause == 0 ? resource_version(job->file) : 0;
        memcpy(entry->digest, job->digest, sizeof entry->digest);
    }
    resource_release(job->file);
    job->maps->on_digest(job->maps->context, job->scenario, cause == 0);
    free(job);
}

static enum map_result start_hashing(struct maps *maps, uint16_t scenario, struct resource *file)
{
    struct entry *entry = find(maps, scenario);
    struct hash_job *job = entry->hashing ? NULL : malloc(sizeof *job);

    if (job) {
        *job = (struct hash_job){.job = {.work = hash_file, .done = on_hashed},
                                 .maps = maps,
                                 .scenario = scenario,
                                 .file = resource_retain(file)};
        entry->hashing = true;
        disk_submit(maps->disk, &job->job);
    }
    return entry->hashing ? MAP_PENDING : MAP_UNAVAILABLE;
}

enum map_result maps_open(struct maps *maps, uint16_t scenario, uint64_t largest, struct map *map)
{
    const struct entry *entry = find(maps, scenario);
    enum map_result result = MAP_UNAVAILABLE;

    if (!entry)
        return MAP_NONE;

    struct resource *file = resource_open(bytes_of(entry->name));
    if (!file || resource_size(file) > largest) {
        warn(entry, scenario,
             file ? "too large for the player's protocol" : resource_strerror(errno));
    } else if (resource_version(file) != entry->version) {
        result = start_hashing(maps, scenario, file);
    } else {
        map->file = resource_retain(file);
        bytes_to_string(bytes_of(entry->name), map->name, sizeof map->name);
        memcpy(map->digest, entry->digest, sizeof map->digest);
        result = MAP_READY;
    }
    resource_release(file);
    return result;
}
