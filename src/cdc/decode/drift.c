/* Collects the names of the columns that have drifted, and describes them. */
#include "freshet/cdc/drift.h"

#include "freshet/cdc/debezium_types.h"

static void describe(Drift *drift)
{
    static const char *const headings[] = { [DRIFT_UNDECLARED] = "not declared",
                                            [DRIFT_MISSING] = "missing from some events",
                                            [DRIFT_WIDER] = "wider than declared" };
    Arena scratch = { 0 };
    drift->text.len = 0;
    for (DriftKind kind = 0; kind < DRIFT_KIND_COUNT; kind++) {
        if (drift->counts[kind])
            buf_printf(&drift->text, "%s%s: ", drift->text.len ? "; " : "", headings[kind]);
        for (size_t i = 0; i < drift->counts[kind]; i++)
            buf_printf(&drift->text, "%s\"%s\"", i ? ", " : "",
                       wire_label(drift->names[kind][i], &scratch));
    }
    buf_str(&drift->text);
    arena_free(&scratch);
}

/* Returns whether the name is new. */
static bool add_name(Drift *drift, DriftKind kind, Bytes name)
{
    for (size_t i = 0; i < drift->counts[kind]; i++)
        if (bytes_equal(drift->names[kind][i], name))
            return false;
    if (drift->counts[kind] == DRIFT_NAMES_MAX)
        return false;
    *ARENA_PUSH(&drift->arena, drift->names[kind], drift->counts[kind]) =
        arena_copy(&drift->arena, name);
    return true;
}

void drift_note(Drift *drift, DriftKind kind, Bytes name)
{
    if (add_name(drift, kind, name))
        describe(drift);
}

void drift_add(Drift *drift, const Drift *other)
{
    for (DriftKind kind = 0; kind < DRIFT_KIND_COUNT; kind++)
        for (size_t i = 0; i < other->counts[kind]; i++)
            add_name(drift, kind, other->names[kind][i]);
    describe(drift);
}

size_t drift_count(const Drift *drift)
{
    size_t count = 0;
    for (DriftKind kind = 0; kind < DRIFT_KIND_COUNT; kind++)
        count += drift->counts[kind];
    return count;
}

void drift_free(Drift *drift)
{
    buf_free(&drift->text);
    arena_free(&drift->arena);
}

const char *drift_text(const Drift *drift)
{
    return drift->text.len ? (const char *)drift->text.data : NULL;
}
