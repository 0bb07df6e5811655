/* A table's net changes since it was last published, by row key. result.h explains sealing. */
#pragma once

#include "freshet/dataflow/output.h"
#include "freshet/sql/project.h"
#include "freshet/state/store.h"
#include "freshet/types/checksum.h"
#include "freshet/types/delta.h"

typedef struct Pending Pending;

Pending *pending_new(Store *store, const char *prefix, const ProjectTable *table);
void pending_free(Pending *pending);

void pending_add(Pending *pending, const Delta *delta);

/* Sealed changes do not count. */
bool pending_is_empty(const Pending *pending);

/*
 * Seals the changes, and writes them to `output` unless that is NULL. Given the checksum of the
 * table before them, returns the checksum after them.
 */
Checksum pending_seal(Pending *pending, Checksum before, const Output *output);

/* pending_confirm forgets the sealed changes. pending_unseal merges them into the newer ones. */
void pending_confirm(Pending *pending);
void pending_unseal(Pending *pending);
