/* Compares a replayed table with a CSV file, by type and in any order. */
#pragma once

#include "freshet/engine/replay.h"

enum { EXPECT_MAX_MB = 1024 };

/*
 * The file is as COPY ... CSV HEADER writes it, with its columns in any order. Prints the verdict
 * and the rows that differ. Fails only if the file cannot be read as that table's.
 */
bool expect_compare(RowCursor rows, const char *path, bool *equal, Error *err);
