/*
 * A table's net changes since it last published, by result key.
 *
 * pending_seal sets the present changes apart, and new ones gather beside them. The sealed ones
 * stay, through checkpoints too, until it is known whether the target took them.
 */
#pragma once

#include "freshet/sink/target.h"

typedef struct Pending Pending;

Pending *pending_new(Store *store, const char *prefix, const ProjectTable *table);
void pending_free(Pending *pending);

void pending_add(Pending *pending, const Delta *delta);

/* Not counting what is sealed. */
bool pending_is_empty(const Pending *pending);

/* Returns what the changes make of `before`, and writes them to `publication` unless NULL. */
Tally pending_seal(Pending *pending, Tally before, Publication *publication);

/* The target has the sealed changes, or it has not. */
void pending_confirm(Pending *pending);
void pending_unseal(Pending *pending);
