/* What the commands that reach both Kafka and the target need of their files. */
#pragma once

#include "freshet/cli/command.h"
#include "freshet/engine/range.h"

/* The worker file that -c names, which must give the brokers and the target. */
bool live_load_config(const Args *args, const char *command, Arena *arena, Config *config,
                      Error *err);

/* clang-format off */
#define RANGE_FLAGS \
    { "from", 0, "PLACE", "beginning, end, a timestamp, or topic:partition:offset,..." }, \
    { "to", 0, "PLACE", "The same; the range stops before it (end)" }
/* clang-format on */

bool live_read_bounds(const Args *args, const Config *config, const Project *project, Arena *arena,
                      Bound *from, Bound *to, Error *err);
