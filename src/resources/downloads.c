#include "resources/downloads.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "resources/library.h"
#include "wire/packet.h"

struct download {
    struct download *next;
    struct resource file; /* opened when its turn comes */
    uint64_t offset;
    size_t name_size; /* 0 if the name was not valid */
    uint8_t name[];
};

bool downloads_add(struct downloads *downloads, struct bytes name)
{
    size_t name_size = resource_name_is_valid(name) ? name.size : 0;
    struct download *download = calloc(1, sizeof *download + name_size);

    assert(downloads->count < DOWNLOADS_MAX_WAITING);
    if (!download)
        return false;
    download->file.fd = -1;
    download->name_size = name_size;
    memcpy(download->name, name.data, name_size);
    *(downloads->first ? &downloads->last->next : &downloads->first) = download;
    downloads->last = download;
    downloads->count++;
    return true;
}

static void finish_first(struct downloads *downloads)
{
    struct download *download = downloads->first;

    downloads->first = download->next;
    downloads->count--;
    resource_close(&download->file);
    free(download);
}

void downloads_clear(struct downloads *downloads)
{
    while (downloads->first)
        finish_first(downloads);
}

static struct bytes name_of(const struct download *download)
{
    return (struct bytes){download->name, download->name_size};
}

static size_t refuse(struct downloads *downloads, struct stream *stream, const char *cause)
{
    struct bytes name = name_of(downloads->first);
    struct packet packet = {.type = name.size > 0 ? PACKET_INVALID_RESOURCE
                                                  : PACKET_INVALID_RESOURCE_NAME,
                            .invalid_resource.name = name};
    size_t size = packet_size(&packet);
    uint8_t *room = stream_reserve(stream, size);

    if (room) {
        packet_encode(&packet, room);
        stream_commit(stream, size);
    }
    log_noise(LOG_LEVEL_INFO, "resources refused", "refused the resource %s: %s",
              text_quote(name).text, cause);
    finish_first(downloads);
    return size;
}

/* Returns why the file cannot be sent, or NULL. */
static const char *open_file(struct download *download)
{
    if (download->name_size == 0)
        return "not a valid name";
    if (!resource_open(&download->file, name_of(download))) {
        if (errno == EXDEV)
            return "a link that leads out of " RESOURCES_FOLDER "/";
        return errno == EINVAL ? "not a regular file" : strerror(errno);
    }
    if (download->file.status.st_size > (off_t)RESOURCE_MAX_PARTS * RESOURCE_PART_SIZE)
        return "larger than 255 parts";
    return NULL;
}

static struct packet next_part(const struct download *download)
{
    uint64_t total = (uint64_t)download->file.status.st_size;
    size_t size = (size_t)MIN(total - download->offset, RESOURCE_PART_SIZE);

    return (struct packet){
        .type = PACKET_RESOURCE,
        .resource = {.name = name_of(download),
                     .total = (uint32_t)total,
                     .index = (uint8_t)(download->offset / RESOURCE_PART_SIZE),
                     .count = (uint8_t)MAX(1, howmany(total, RESOURCE_PART_SIZE))},
        .body.size = size,
    };
}

size_t downloads_continue(struct downloads *downloads, struct stream *stream)
{
    struct download *download = downloads->first;

    if (!download || stream_queued(stream) > 0)
        return 0;

    const char *cause = download->file.fd < 0 ? open_file(download) : NULL;
    if (cause)
        return refuse(downloads, stream, cause);

    struct packet part = next_part(download);
    size_t size = packet_size(&part);
    uint8_t *room = stream_reserve(stream, size);
    if (!room) {
        downloads_clear(downloads); /* the stream is ending */
        return 0;
    }
    if (!resource_read(&download->file, download->offset, room + size - part.body.size,
                       part.body.size))
        return refuse(downloads, stream, "it changed during the download");
    packet_encode(&part, room);
    stream_commit(stream, size);
    download->offset += part.body.size;
    if (download->offset == (uint64_t)download->file.status.st_size)
        finish_first(downloads);
    return size;
}
