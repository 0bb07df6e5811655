/* One shard's net changes since the table was last published. result.h explains sealing. */
#pragma once

#include "freshet/dataflow/output.h"
#include "freshet/ops/long_work.h"
#include "freshet/sql/project.h"
#include "freshet/types/checksum.h"
#include "freshet/types/delta.h"

typedef struct Pending Pending;

/* Its maps are in the store of `work`, which must outlive it. Any call but these two may evict. */
Pending *pending_new(LongWork *work, const char *prefix, const ProjectTable *table);
void pending_free(Pending *pending);

void pending_add(Pending *pending, const Delta *delta);

/* Sealed changes do not count. */
bool pending_is_empty(const Pending *pending);

/* Seals the changes, writes them to `output`, and returns what they add to the checksum. */
Checksum pending_seal(Pending *pending, size_t shard, const Output *output);

/* pending_confirm forgets the sealed changes. pending_unseal merges them into the newer ones. */
void pending_confirm(Pending *pending);
void pending_unseal(Pending *pending);
