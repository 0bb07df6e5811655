/* Makes an event's key and rows from its records. */
#pragma once

#include "freshet/cdc/event.h"
#include "parsed_record.h"

typedef struct Assembler Assembler;

Assembler *assembler_new(const SourceDef *source);
void assembler_free(Assembler *assembler);

/* `out` has its partition, and its op: an insert, update or delete. Its bytes go in `arena`. */
bool assembler_assemble(Assembler *assembler, const Record *envelope, const Record *key,
                        Arena *arena, Event *out, Error *err);
