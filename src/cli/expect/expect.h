/* Compares a replayed table with a CSV file, by type and in any order. */
#pragma once

#include "freshet/engine/replay.h"

enum { EXPECT_MAX_MB = 1024 };

/*
 * The file is in the format of COPY ... CSV HEADER, or as a spreadsheet saves that (see
 * docs/replay.md). Prints whether the table is as expected, and the rows that differ. Fails if the
 * file does not fit the table's columns, or can be read in two ways.
 */
bool expect_compare(RowCursor rows, const char *path, bool *equal, Error *err);
