#include "daemon/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* Fails with errno ENOENT only if there is nothing by that name: a broken link is an error. */
static int open_input(const struct jail *jail, const char *name, struct error *error)
{
    char path[PATH_MAX + SETTING_TEXT_SIZE];

    snprintf(path, sizeof path, "%s/%s", name[0] == '/' ? "" : jail->folder, name);

    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        fail_errno(error, "cannot read %s", name);
    if (fd < 0 && errno == ENOENT && lstat(path, &(struct stat){0}) == 0)
        errno = ELOOP;
    return fd;
}

static bool load_password(struct policy *policy, const char *named, const struct jail *jail,
                          struct error *error)
{
    const char *name = named[0] ? named : "password.txt";
    int fd = open_input(jail, name, error);
    struct textfile file;

    if (fd < 0)
        return errno == ENOENT && !named[0];

    bool ok = textfile_read(&file, fd, name, error) &&
              password_load(&policy->password, &file, name, error);
    textfile_close(&file);
    return ok;
}

static bool load_words(struct policy *policy, const struct jail *jail, struct error *error)
{
    const char *name = "forbidden-words.txt";
    int fd = open_input(jail, name, error);
    struct textfile file;

    if (fd < 0)
        return errno == ENOENT;
    if (textfile_read(&file, fd, name, error))
        policy->forbidden_words = wordlist_load(&file, name, error);
    textfile_close(&file);
    return policy->forbidden_words != NULL;
}

bool inputs_load(struct policy *policy, const struct settings *settings, const struct jail *jail,
                 struct error *error)
{
    wordlist_prepare();
    return load_password(policy, settings->password_file, jail, error) &&
           load_words(policy, jail, error);
}
