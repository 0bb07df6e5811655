/* Reads a message from a line of the output of kcat -J. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"
#include "freshet/kafka/message.h"

/*
 * False if the line is something else, or with `err` set. The message points into `line` and
 * `arena`.
 */
bool kcat_line_read(Bytes line, Arena *arena, Message *out, Error *err);
