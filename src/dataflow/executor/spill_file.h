/*
 * A temporary file of the deltas that a table has no room for in memory. One thread appends to it
 * while another reads. The file has no name, so it goes when the process does.
 */
#pragma once

#include <sys/types.h>

#include "freshet/base/error.h"
#include "freshet/types/delta.h"

/* Returns a descriptor, or -1. */
int spill_file_open(const char *dir, Error *err);

/* Writes a delta at `*offset`, and moves that past it. `input` is stored with it. */
bool spill_file_write(int fd, off_t *offset, size_t input, const Schema *schema, const Delta *delta,
                      Error *err);

/* Reads the record at `*offset` into `arena`, moves that past it, and frees its disk space. */
bool spill_file_read(int fd, off_t *offset, size_t *input, Bytes *rows, Arena *arena, Error *err);

/* Decodes the `rows` of a record. The delta borrows from them. */
Delta spill_file_decode(Bytes rows, const Schema *schema, Arena *arena);
