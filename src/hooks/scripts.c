#include "hooks/scripts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

/* Editors keep their own files beside a script, under names that start with a dot. */
static int is_script(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');

    return entry->d_name[0] != '.' && extension && text_is(bytes_of(extension), ".lua");
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool read_script(struct script *script, const char *folder, const char *name,
                        struct error *error)
{
    char path[PATH_MAX + sizeof script->name];

    snprintf(script->name, sizeof script->name, HOOKS_FOLDER "/%s", name);
    snprintf(path, sizeof path, "%s/%s", folder, name);

    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 ? textfile_read(&script->file, fd, script->name, error)
                   : fail_errno(error, "cannot read %s", script->name);
}

static bool add_script(struct scripts *scripts, const char *folder, const char *name,
                       struct error *error)
{
    struct script *script = &scripts->list[scripts->count++];

    if (!read_script(script, folder, name, error))
        return false;
    scripts->size += script->file.content.size;
    return scripts->size <= TEXTFILE_MAX ||
           fail(error, "the scripts in %s are larger than %zu MiB together", folder,
                TEXTFILE_MAX / MIB);
}

static struct scripts *read_all(const char *folder, struct dirent **entries, size_t count,
                                struct error *error)
{
    struct scripts *scripts = calloc(1, sizeof *scripts + count * sizeof scripts->list[0]);

    if (!scripts)
        fail_errno(error, "cannot read %s", folder);
    for (size_t i = 0; scripts && i < count; i++)
        if (!add_script(scripts, folder, entries[i]->d_name, error)) {
            scripts_free(scripts);
            return NULL;
        }
    return scripts;
}

struct scripts *scripts_read(const char *folder, struct error *error)
{
    struct dirent **entries;
    struct scripts *scripts = NULL;
    int count = scandir(folder, &entries, is_script, compare_names);

    if (count < 0) {
        fail_errno(error, "cannot read %s", folder);
        return NULL;
    }
    if (count > SCRIPTS_MAX)
        fail(error, "%s has more than %d scripts", folder, SCRIPTS_MAX);
    else
        scripts = read_all(folder, entries, (size_t)count, error);
    while (count > 0)
        free(entries[--count]);
    free(entries);
    errno = EINVAL;
    return scripts;
}

void scripts_free(struct scripts *scripts)
{
    for (size_t i = 0; scripts && i < scripts->count; i++)
        textfile_close(&scripts->list[i].file);
    free(scripts);
}
