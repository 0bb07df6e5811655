/*
 * Compares a mirror with its upstream tables, in two passes of short transactions.
 *
 * With an ordered key, the first pass walks the primary key and makes a range of each chunk, and
 * the second scans only the ranges that differ. Without one, each chunk adds to all the ranges, so
 * if any differs the second pass scans every table again, and filters the rows by their hashes.
 */
#include "freshet/upstream/comparison.h"

#include <stdlib.h>

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/upstream/table_facts.h"
#include "lookup.h"
#include "passes.h"
#include "upstream/catalog/declaration.h"
#include "upstream/catalog/source_facts.h"

enum { LAYOUT_FRESH_MS = 2000, LOOKUP_ATTEMPTS = 3 };

static void free_layout(CurrentLayout *current)
{
    if (current->arena)
        arena_free(current->arena);
    free(current->arena);
    *current = (CurrentLayout){ 0 };
}

static bool read_layout(Databases *databases, const SourceDef *source, CurrentLayout *out,
                        Error *err)
{
    *out = (CurrentLayout){ .arena = MEM_NEW(Arena, 1), .read_ms = clock_steady_ms() };
    out->layout = layout_read(databases, source, PURPOSE_REPAIR, NULL, out->arena, err);
    if (out->layout && declaration_check(out->layout, err)) {
        out->fingerprint = layout_fingerprint(out->layout, out->arena);
        return true;
    }
    free_layout(out);
    return false;
}

Comparison *comparison_open(Databases *databases, const SourceDef *source, Error *err)
{
    CurrentLayout opened;
    if (!read_layout(databases, source, &opened, err))
        return NULL;
    Comparison *comparison = MEM_NEW(Comparison, 1);
    *comparison =
        (Comparison){ .databases = databases,
                      .source = source,
                      .opened = opened,
                      .fetched_range_count = HASH_RANGE_COUNT,
                      .rows_per_unit =
                          ARENA_NEW(opened.arena, size_t, opened.layout->relation_count),
                      .has_alterable_values = ARENA_NEW(opened.arena, bool, source->schema.count),
                      .maker.source = source };
    ranges_init(&comparison->ranges, opened.layout);
    return comparison;
}

void comparison_close(Comparison *comparison)
{
    if (!comparison)
        return;
    ranges_free(&comparison->ranges);
    event_maker_free(&comparison->maker);
    free_layout(&comparison->opened);
    free_layout(&comparison->latest);
    arena_free(&comparison->scratch);
    free(comparison);
}

bool comparison_check_topic(Comparison *comparison, const char *topic, Error *err)
{
    return layout_check_topic(comparison->opened.layout, comparison->databases->configs, topic,
                              err);
}

void comparison_subtract(Comparison *comparison, const Delta *mirror_rows)
{
    ranges_subtract(&comparison->ranges, mirror_rows);
    event_maker_observe(&comparison->maker, mirror_rows);
}

size_t comparison_range_count(const Comparison *comparison)
{
    return comparison->ranges.count;
}

size_t comparison_differing_count(const Comparison *comparison)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->ranges.count; i++)
        count += range_differs(&comparison->ranges.items[i]);
    return count;
}

bool comparison_has_altered_values(const Comparison *comparison, size_t column, bool were_altered)
{
    bool is_interval = comparison->source->schema.columns[column].type.id == TYPE_INTERVAL;
    if (!comparison->has_alterable_values[column] || !is_interval)
        return comparison->has_alterable_values[column];
    return comparison->ranges.is_flattened[column] &&
           (were_altered || !comparison->maker.is_sent_whole[column]);
}

bool comparison_range_differs(Comparison *comparison, const Delta *mirror_rows, size_t row)
{
    Ranges *ranges = &comparison->ranges;
    return range_differs(&ranges->items[ranges_find(ranges, mirror_rows, row)]);
}

/*
 * A row that is not found will be deleted. That is safe only if the catalog still shows the same
 * tables afterwards, since the row may be in a partition that was attached in the meantime.
 */
bool comparison_fetch_rows(Comparison *comparison, const Delta *wanted, Arena *arena,
                           FetchedRows *rows, Error *err)
{
    for (int attempt = 0; attempt < LOOKUP_ATTEMPTS; attempt++) {
        const CurrentLayout *used =
            comparison->latest.layout ? &comparison->latest : &comparison->opened;
        Error failure = { 0 };
        bool ok = lookup_rows(used->layout, &comparison->maker, wanted, arena, rows, &failure);
        if (ok && comparison->source->key_count && rows->count == wanted->count &&
            clock_steady_ms() - used->read_ms < LAYOUT_FRESH_MS)
            return true;
        CurrentLayout fresh;
        if (error_is(&failure, SQLSTATE_CONNECTION_FAILURE)) {
            error_move(err, &failure);
            return false;
        }
        if (!read_layout(comparison->databases, comparison->source, &fresh, err)) {
            error_clear(&failure);
            return false;
        }
        bool has_changed =
            fingerprint_explain_change(used->fingerprint, fresh.fingerprint, fresh.arena);
        free_layout(&comparison->latest);
        comparison->latest = fresh;
        if (!has_changed && !ok)
            error_move(err, &failure);
        if (!has_changed)
            return ok;
        error_clear(&failure);
    }
    return error_set(err, SQLSTATE_OBJECT_IN_USE,
                     "the upstream tables keep changing while their rows are read");
}
