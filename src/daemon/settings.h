/* Everything that an operator can set. options.c says what each one is. */
#pragma once

#include "base/log.h"
#include "hub/hub.h"

enum {
    SETTING_TEXT_SIZE = 1024
};

/* An empty text is a setting that was not given. */
struct settings {
    char working_dir[SETTING_TEXT_SIZE];
    char username[SETTING_TEXT_SIZE];
    char pid_file[SETTING_TEXT_SIZE];
    char sequence_file[SETTING_TEXT_SIZE];
    char password_file[SETTING_TEXT_SIZE];
    bool daemonize;
    bool chroot;
    enum log_level log_level;

    struct in6_addr interface;
    uint16_t port;
    struct in6_addr management_interface;
    uint16_t management_port;

    uint64_t stall_timeout_ms;
    struct hub_settings hub;
    struct relay_config relay;
};
