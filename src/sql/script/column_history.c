/*
 * Gives a source's columns the history that its options state. The option renamed_columns lists
 * renames in the order in which they were made, as in "a TO b, b TO c". So it is read backwards,
 * from the names that the columns have now.
 */
#include "freshet/catalog/column_history.h"

#include "alter_source.h"
#include "freshet/sql/query.h"
#include "freshet/types/zone.h"
#include "script_internal.h"

#define OPTION "renamed_columns"

typedef struct Rename {
    const char *from, *to;
} Rename;

typedef struct Renames {
    Rename *items;
    size_t count;
} Renames;

static bool read_renames(Arena *arena, const RawDef *raw_def, Renames *renames, Error *err)
{
    *renames = (Renames){ 0 };
    const RawOption *option = raw_def_option(raw_def, OPTION);
    SqlTokens tokens = { 0 };
    bool ok = !option || parse_tokens(arena, bytes_str(option->value.text), &tokens, err);
    for (size_t i = 0; ok && i < tokens.count; i += 4) {
        const SqlToken *at = &tokens.items[i];
        if (tokens.count - i < 3 || !token_is(at + 1, "TO") ||
            (tokens.count - i > 3 && !token_is(at + 3, ","))) {
            ok = error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid list of renamed columns");
            error_hint(err, "Write, for example, \"name TO title, cost TO price\".");
            err->position = at->offset + 1;
            break;
        }
        Rename *rename = ARENA_PUSH(arena, renames->items, renames->count);
        ok = (rename->from = ddl_token_name(arena, at, err)) &&
             (rename->to = ddl_token_name(arena, at + 2, err));
    }
    return ok || span_locate_error(&option->value, err);
}

/* Marks the renames that have led to `name`, and returns the name that the column began under. */
static const char *trace(Renames renames, const char *name, bool *is_taken)
{
    for (size_t i = renames.count; i-- > 0;) {
        if (strcmp(renames.items[i].to, name) == 0) {
            is_taken[i] = true;
            name = renames.items[i].from;
        } else if (strcmp(renames.items[i].from, name) == 0) {
            break; /* before that, the name was another column's */
        }
    }
    return name;
}

static bool has_had_name(Arena *arena, Renames renames, const char *column, const char *name)
{
    bool *is_own = ARENA_NEW(arena, bool, renames.count), has = false;
    trace(renames, column, is_own);
    for (size_t i = 0; i < renames.count; i++)
        has |= is_own[i] && strcmp(renames.items[i].from, name) == 0;
    return has;
}

/* Events from before and after two columns have exchanged their names look the same. */
static bool check_no_exchange(Arena *arena, Renames renames, const char *name, const Span *place,
                              Error *err)
{
    for (size_t i = 0; i < renames.count; i++) {
        const char *other = renames.items[i].from;
        if (strcmp(other, name) != 0 && has_had_name(arena, renames, name, other) &&
            has_had_name(arena, renames, other, name)) {
            span_error(place, err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                       "columns \"%s\" and \"%s\" cannot exchange their names", name, other);
            error_detail(err, "Nothing would tell the events from before from those after.");
            return false;
        }
    }
    return true;
}

bool source_note_rename(Arena *arena, RawDef *source, const Span *from, const char *to, Error *err)
{
    Renames renames;
    if (!read_renames(arena, source, &renames, err))
        return false;
    bool *is_removed = ARENA_NEW(arena, bool, renames.count + 1);
    if (to)
        *ARENA_PUSH(arena, renames.items, renames.count) = (Rename){ from->text, to };
    else
        trace(renames, from->text, is_removed);
    const char *text = NULL;
    for (size_t i = 0; i < renames.count; i++) {
        if (!is_removed[i])
            text = arena_printf(arena, "%s%s%s TO %s", text ? text : "", text ? ", " : "",
                                ddl_quote_name(arena, renames.items[i].from),
                                ddl_quote_name(arena, renames.items[i].to));
    }
    raw_def_replace_option(arena, source, OPTION, text);
    return !to || check_no_exchange(arena, renames, to, from, err);
}

static bool apply_renames(Arena *arena, const RawDef *raw_def, SourceDef *source, Error *err)
{
    Renames renames;
    if (!read_renames(arena, raw_def, &renames, err))
        return false;
    bool *is_used = ARENA_NEW(arena, bool, renames.count);
    for (size_t column = 0; renames.count && column < source->schema.count; column++) {
        bool *is_own = ARENA_NEW(arena, bool, renames.count);
        trace(renames, source->schema.columns[column].name, is_own);
        for (size_t i = 0; i < renames.count; i++) {
            if (!is_own[i])
                continue;
            ColumnHistory *history = source_edit_history(arena, source, column);
            *ARENA_PUSH(arena, history->former_names, history->former_name_count) =
                renames.items[i].from;
            is_used[i] = true;
        }
    }
    for (size_t i = 0; i < renames.count; i++) {
        if (!is_used[i])
            return span_error(&raw_def_option(raw_def, OPTION)->value, err,
                              SQLSTATE_UNDEFINED_COLUMN, "the source has no column \"%s\"",
                              renames.items[i].to);
    }
    return true;
}

/* Whether the planner reduces the expression to a constant. */
static bool evaluate(Arena *arena, QueryInput input, Value *out)
{
    Error ignored = { 0 };
    const PlanNode *plan = query_plan(arena, &input, &ignored);
    error_clear(&ignored);
    if (!plan || plan->kind != PLAN_PROJECT || plan->inputs[0]->kind != PLAN_ONE_ROW ||
        plan->schema.count != 1 || plan->exprs[0]->kind != EXPR_CONST)
        return false;
    *out = plan->exprs[0]->value;
    return true;
}

/* A value that depends on the time zone of the session that added the column is unknown. */
static bool evaluate_default(Arena *arena, const Project *project, const char *expression,
                             Type type, Value *out)
{
    Buf name = { 0 };
    type_format(type_base(type), &name);
    QueryInput input = { .text = arena_printf(arena, "SELECT CAST((%s\n) AS %s)", expression,
                                              buf_str(&name)),
                         .types = &project->types,
                         .collation = project->collation };
    buf_free(&name);
    Error ignored = { 0 };
    Value elsewhere;
    bool is_known =
        evaluate(arena, input, out) && zone_load(arena, "XXX-5", &input.zone, &ignored) &&
        evaluate(arena, input, &elsewhere) &&
        (value_identical(*out, elsewhere) || (!out->len && type_is_collatable(type.id)));
    error_clear(&ignored);
    return is_known;
}

/* A default that the column has from its domain, or from a sequence or an expression, is not
 * evaluated. */
bool source_column_old_value(Arena *arena, const Project *project, const RawDef *raw_def,
                             const SourceDef *source, size_t column, Value *out)
{
    const Column *declared = &source->schema.columns[column];
    ColumnOptions options = source_column_options(source, column);
    Error ignored = { 0 };
    const ColumnList *list =
        column_list_of(arena, &(ScriptRelation){ .raw_def = *raw_def }, &ignored);
    error_clear(&ignored);
    const ListEntry *entry = list ? column_list_find(list, declared->name) : NULL;
    *out = VALUE_NULL;
    bool is_known =
        entry && entry->default_value.text
            ? evaluate_default(arena, project, entry->default_value.text, declared->type, out)
            : !options.sent_default && !options.generated_as;
    if (is_known && (declared->nullable || !out->null))
        return true;
    *out = column_placeholder(arena, declared);
    return false;
}

bool source_read_history(Arena *arena, const Project *project, const RawDef *raw_def,
                         SourceDef *source, Error *err)
{
    for (size_t column = 0; column < source->schema.count; column++) {
        if (!source_column_history(source, column).is_added)
            continue;
        ColumnHistory *history = source_edit_history(arena, source, column);
        history->has_old_value =
            source_column_old_value(arena, project, raw_def, source, column, &history->old_value);
    }
    return apply_renames(arena, raw_def, source, err);
}
