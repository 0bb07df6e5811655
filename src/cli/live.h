/* What the commands that reach both Kafka and the target need of their files. */
#pragma once

#include "freshet/cli/command.h"

/* The worker file that -c names, which must give the brokers and the target. */
bool live_load_config(const Args *args, const char *command, Arena *arena, Config *config,
                      Error *err);
