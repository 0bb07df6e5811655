/* Reads the arguments of the commands that connect to both Kafka and the target themselves. */
#pragma once

#include "freshet/cli/command.h"
#include "freshet/engine/topic_range.h"

#define DEFAULT_WORKER_FILE "freshet.conf"

/* The file that -c names; or else the default one, if the current folder has it; or else NULL. */
const char *worker_args_path(const Args *args);

/* Loads that worker file, which must set the brokers and the target. */
bool worker_args_load_config(const Args *args, const char *command, Arena *arena, Config *config,
                             Error *err);

/* clang-format off */
#define RANGE_FLAGS \
    { "from", 0, "PLACE", "beginning, end, a timestamp, or topic:partition:offset,..." }, \
    { "to", 0, "PLACE", "The same; the range stops before it (end)" }
/* clang-format on */

bool worker_args_read_bounds(const Args *args, const Config *config, const Project *project,
                             Arena *arena, RangeBound *from, RangeBound *to, Error *err);
