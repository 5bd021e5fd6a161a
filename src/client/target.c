#include "client/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    READ_SIZE = 16384,
    READS_IN_A_SLICE = 64
};

struct target {
    char *path;       /* empty for a map that has no cache to go to */
    char *draft;      /* the unfinished file's path, while there is one */
    int fd;           /* of the draft, or of the file that is being searched */
    EVP_MD_CTX *hash; /* of a map only */
    uint8_t digest[SHA256_DIGEST_LENGTH];
};

struct target *target_new(const char *path)
{
    struct target *target = malloc(sizeof *target);

    if (!target)
        return NULL;
    *target = (struct target){.path = strdup(path), .fd = -1};
    if (target->path)
        return target;
    free(target);
    return NULL;
}

static char *map_path(const char *cache, const char *name)
{
    const char *xdg = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    char *path;
    int size;

    if (cache)
        size = asprintf(&path, "%s/%s", cache, name);
    else if (xdg && xdg[0] == '/')
        size = asprintf(&path, "%s/imperium/maps/%s", xdg, name);
    else if (home && home[0] == '/')
        size = asprintf(&path, "%s/.cache/imperium/maps/%s", home, name);
    else
        return strdup("");
    return size < 0 ? NULL : path;
}

struct target *target_new_map(const char *cache, const uint8_t digest[static SHA256_DIGEST_LENGTH])
{
    char name[2 * SHA256_DIGEST_LENGTH + 1];

    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(name + 2 * i, sizeof "ff", "%02x", digest[i]);

    char *path = map_path(cache, name);
    struct target *target = path ? target_new(path) : NULL;
    free(path);
    if (!target)
        return NULL;
    memcpy(target->digest, digest, sizeof target->digest);
    target->hash = EVP_MD_CTX_new();
    if (target->hash)
        return target;
    target_free(target);
    return NULL;
}

static void discard(struct target *target)
{
    if (target->fd >= 0)
        close(target->fd);
    if (target->draft)
        unlink(target->draft);
    free(target->draft);
    target->draft = NULL;
    target->fd = -1;
}

void target_free(struct target *target)
{
    if (!target)
        return;
    discard(target);
    EVP_MD_CTX_free(target->hash);
    free(target->path);
    free(target);
}

const char *target_path(const struct target *target)
{
    return target->path;
}

static bool has_right_digest(struct target *target)
{
    uint8_t digest[EVP_MAX_MD_SIZE];

    return EVP_DigestFinal_ex(target->hash, digest, NULL) &&
           memcmp(digest, target->digest, sizeof target->digest) == 0;
}

/* Searching */

static bool open_cached(struct target *target, uint32_t size)
{
    struct stat status;

    target->fd = open(target->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return target->fd >= 0 && fstat(target->fd, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size == size && EVP_DigestInit_ex(target->hash, EVP_sha256(), NULL);
}

static enum target_search hash_slice(struct target *target)
{
    uint8_t chunk[READ_SIZE];

    for (size_t i = 0; i < READS_IN_A_SLICE; i++) {
        ssize_t size = read(target->fd, chunk, sizeof chunk);

        if (size == 0 && has_right_digest(target))
            return TARGET_FOUND;
        if (size <= 0 || !EVP_DigestUpdate(target->hash, chunk, (size_t)size))
            return TARGET_MISSING;
    }
    return TARGET_SEARCHING;
}

enum target_search target_search(struct target *target, uint32_t size)
{
    bool is_open = target->fd >= 0 || open_cached(target, size);
    enum target_search result = is_open ? hash_slice(target) : TARGET_MISSING;

    if (result != TARGET_SEARCHING)
        discard(target);
    return result;
}

/* Writing */

static bool cannot_write(const struct target *target, struct failure *failure)
{
    return failure_set(failure, IMPERIUM_E_FILE, "cannot write %s: %s", target->path,
                       strerror(errno));
}

/* A failure shows when the file is opened. */
static void make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* Unlike mkstemp(), this leaves the file's mode to the umask. */
static bool open_draft(struct target *target)
{
    char *draft;

    if (asprintf(&draft, "%s.%x-%" PRIx64 ".part", target->path, (unsigned)getpid(),
                 clock_us() ^ (uintptr_t)target) < 0)
        return false;
    target->fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (target->fd >= 0)
        target->draft = draft;
    else
        free(draft);
    return target->fd >= 0;
}

bool target_begin(struct target *target, struct failure *failure)
{
    struct stat status;

    discard(target);
    if (!target->path[0])
        return failure_set(failure, IMPERIUM_E_FILE, "there is no map cache: HOME is not set");
    if (stat(target->path, &status) == 0 && !S_ISREG(status.st_mode))
        return failure_set(failure, IMPERIUM_E_FILE, "%s is not a regular file", target->path);
    if (target->hash) {
        make_parents(target->path);
        if (!EVP_DigestInit_ex(target->hash, EVP_sha256(), NULL))
            return failure_set(failure, IMPERIUM_E_SYSTEM, "out of memory");
    }
    return open_draft(target) || cannot_write(target, failure);
}

bool target_append(struct target *target, struct bytes bytes, struct failure *failure)
{
    if (target->hash && !EVP_DigestUpdate(target->hash, bytes.data, bytes.size))
        return failure_set(failure, IMPERIUM_E_SYSTEM, "out of memory");
    while (bytes.size > 0) {
        ssize_t written = write(target->fd, bytes.data, bytes.size);

        if (written < 0)
            return cannot_write(target, failure);
        bytes = bytes_after(bytes, (size_t)written);
    }
    return true;
}

/* No fsync(), which could take seconds. A map that a power cut spoils fails its next search. */
bool target_finish(struct target *target, struct failure *failure)
{
    int fd = target->fd;

    if (target->hash && !has_right_digest(target))
        return failure_set(failure, IMPERIUM_E_PROTOCOL, "the map is not the one that was offered");
    target->fd = -1;
    if (close(fd) != 0 || rename(target->draft, target->path) != 0)
        return cannot_write(target, failure);
    free(target->draft);
    target->draft = NULL;
    return true;
}
