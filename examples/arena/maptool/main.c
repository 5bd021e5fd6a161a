/* arena-map: packs a drawing into a container, and lists any container. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "maptool/drawing.h"

static int complain(const char *path, const char *cause)
{
    fprintf(stderr, "arena-map: %s: %s\n", path, cause);
    return EXIT_FAILURE;
}

/* A running server may be sending the old file, so the new one takes its place whole. */
static int save(const struct container *container, const char *path)
{
    char draft[4096];
    FILE *file = NULL;

    errno = ENAMETOOLONG;
    if (snprintf(draft, sizeof draft, "%s.part", path) < (int)sizeof draft)
        file = fopen(draft, "wb");
    if (!file)
        return complain(path, strerror(errno));
    container_write(container, file);

    bool written = !ferror(file);
    if (fclose(file) == 0 && written && rename(draft, path) == 0)
        return EXIT_SUCCESS;
    complain(path, strerror(errno));
    remove(draft);
    return EXIT_FAILURE;
}

static int pack(struct container *container, const char *from, const char *to)
{
    struct failure failure;
    size_t size;
    char *text = (char *)read_whole(from, &size, &failure);
    bool ok = text && drawing_pack(text, size, container, &failure);

    free(text);
    return ok ? save(container, to) : complain(from, failure.text);
}

static int show(struct container *container, const char *path)
{
    struct failure failure;

    if (!container_load(container, path, &failure))
        return complain(path, failure.text);
    printf("scale %d, %d entities, %d variables, %d chunks\n", container->scale,
           container->entity_count, container->variable_count, container->chunk_count);
    for (int32_t i = 0; i < container->entity_count; i++) {
        const struct map_entity *entity = &container->entities[i];

        printf("entity at %g %g %g, type %d:", entity->x, entity->y, entity->z, entity->type);
        for (size_t j = 0; j < ENTITY_ATTRIBUTES; j++)
            printf(" %d", entity->attributes[j]);
        putchar('\n');
    }
    for (int32_t i = 0; i < container->variable_count; i++) {
        struct variable *variable = &container->variables[i];

        make_printable(variable->name);
        if (variable->type == VARIABLE_STRING)
            printf("string %s = \"%s\"\n", variable->name, make_printable(variable->text));
        else if (variable->type == VARIABLE_FLOAT)
            printf("float %s = %g\n", variable->name, variable->number);
        else
            printf("int %s = %.0f\n", variable->name, variable->number);
    }
    for (int32_t i = 0; i < container->chunk_count; i++) {
        const struct chunk *chunk = &container->chunks[i];

        printf("chunk at %d %d %d, scale %d: %d bytes packed into %d\n", chunk->x, chunk->y,
               chunk->z, chunk->scale, chunk->unpacked_size, chunk->packed_size);
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : complain("standard output", strerror(errno));
}

int main(int argc, char **argv)
{
    struct container container = {0};
    bool wants_help = argc == 2 && strcmp(argv[1], "--help") == 0;
    int status = wants_help ? EXIT_SUCCESS : 2;

    if (argc == 4 && strcmp(argv[1], "pack") == 0)
        status = pack(&container, argv[2], argv[3]);
    else if (argc == 3 && strcmp(argv[1], "show") == 0)
        status = show(&container, argv[2]);
    else
        fputs("Usage: arena-map pack DRAWING CONTAINER\n"
              "       arena-map show CONTAINER\n",
              wants_help ? stdout : stderr);
    container_clear(&container);
    return status;
}
