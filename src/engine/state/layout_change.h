/* Compares a mirror's layout with a source's definition, to find how to convert the mirror. */
#pragma once

#include "freshet/cdc/mirror_conversion.h"
#include "mirror_layout.h"

typedef struct LayoutChange {
    MirrorLayout old, next;
    ColumnConversion *columns; /* one for each column of `next` */
    bool is_conversion;        /* if not, the layouts differ at most in new labels or in topics */
} LayoutChange;

/*
 * Fails if a mirror with the `old` layout cannot hold the source, whatever its values: its key or
 * its modes have changed, or a type has changed other than by widening. Topics are not compared.
 */
bool layout_change_find(Arena *arena, const MirrorLayout *old, const SourceDef *source,
                        LayoutChange *out);

/* Decides, from what the mirror at `prefix` has read, which columns are in doubt. */
void layout_change_find_doubts(LayoutChange *change, const SourceDef *source, Store *store,
                               const char *prefix);

MirrorConversion layout_change_conversion(Arena *arena, const LayoutChange *change,
                                          const SourceDef *source, Store *store,
                                          const char *prefix);
