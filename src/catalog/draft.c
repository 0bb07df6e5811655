/* The options of sources and dynamic tables, and the .conf spelling of a definition. */
#include "freshet/catalog/draft.h"

#include <strings.h>

#include "choice.h"
#include "conf_file.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/schedule.h"
#include "freshet/types/zone.h"

#define DEFAULT_SCHEDULE "*/5 * * * *"

enum { MIN_FRESHNESS_MS = 100 };

typedef enum Scope {
    FOR_SOURCE = 1 << DRAFT_SOURCE,
    FOR_TABLE = 1 << DRAFT_TABLE,
    FOR_BOTH = FOR_SOURCE | FOR_TABLE
} Scope;

/* The definition being filled, and the option being applied to it. */
typedef struct Builder {
    Arena *arena;
    SourceDef *source;
    TableDef *table;
    Span *body; /* the columns or the query */
    const DraftOption *option;
    int choice; /* the value's index, for an option with choices */
} Builder;

/* An option with neither `choices`, `set` nor `ignored` is one that this version lacks. */
typedef struct OptionRule {
    const char *name;
    const char *alias;
    Scope scope;
    bool ignored; /* means something only to Hologres */
    Choices choices;
    bool (*set)(Builder *builder, const char *text, Error *err);
} OptionRule;

static bool set_body(Builder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    *builder->body = builder->option->value;
    return true;
}

static bool set_topic(Builder *builder, const char *text, Error *err)
{
    builder->source->topic = text;
    return topic_check("topic", text, TOPIC_MAX_BYTES, err);
}

static bool set_decimal_handling(Builder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->decimal_handling = (DecimalHandling)builder->choice;
    return true;
}

static bool set_time_precision(Builder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->time_precision = (TimePrecision)builder->choice;
    return true;
}

static bool set_binary_handling(Builder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->binary_handling = (BinaryHandling)builder->choice;
    return true;
}

static bool set_history(Builder *builder, const char *text, Error *err)
{
    (void)err;
    builder->source->partial_history = strcasecmp(text, "partial") == 0;
    return true;
}

static bool is_timed(const TableDef *table)
{
    return table->freshness_ms || table->schedule || table->downstream;
}

static bool require_untimed(const TableDef *table, Error *err)
{
    if (!is_timed(table))
        return true;
    error_fill(err, SQLSTATE_INVALID_DEFINITION,
               "a table cannot have both a freshness and a schedule");
    error_hint(err, "Keep freshness to bound the lag, or schedule to refresh at fixed times.");
    return false;
}

static bool set_freshness(Builder *builder, const char *text, Error *err)
{
    TableDef *table = builder->table;
    if (!require_untimed(table, err))
        return false;
    table->downstream = strcasecmp(text, "downstream") == 0;
    if (table->downstream)
        return true;
    if (!config_parse_duration(text, &table->freshness_ms, err))
        return false;
    if (table->freshness_ms < MIN_FRESHNESS_MS)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "freshness must be at least %d ms",
                         MIN_FRESHNESS_MS);
    return true;
}

static bool set_schedule(Builder *builder, const char *text, Error *err)
{
    TableDef *table = builder->table;
    if (!require_untimed(table, err))
        return false;
    table->schedule_text = text;
    table->schedule = schedule_parse(builder->arena, text, err);
    return table->schedule != NULL;
}

static bool check_auto_refresh(Builder *builder, const char *text, Error *err)
{
    const char *name = builder->option->name.text;
    bool enable;
    if (!boolean_parse(name, text, &enable, err))
        return false;
    if (!enable) {
        error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "%s = false is not supported in this version", name);
        error_hint(err, "To refresh seldom, set a schedule such as \"@daily\".");
    }
    return enable;
}

static bool set_on_error(Builder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->table->on_error = (OnError)builder->choice;
    return true;
}

static bool set_description(Builder *builder, const char *text, Error *err)
{
    (void)err;
    builder->table->description = text;
    return true;
}

static bool set_refresh_mode(Builder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->table->refresh_mode = (RefreshMode)builder->choice;
    return true;
}

/* Names with commas between them. */
static bool set_externals(Builder *builder, const char *text, Error *err)
{
    TableDef *table = builder->table;
    bool quoted = false;
    for (const char *start = text + strspn(text, " "), *at = start; *start; at++) {
        quoted ^= *at == '"';
        if (*at && (quoted || *at != ','))
            continue;
        const char *end = at;
        while (end > start && end[-1] == ' ')
            end--;
        const char *name = arena_string(builder->arena, bytes_of(start, (size_t)(end - start)));
        if (!name_parse(builder->arena, name,
                        ARENA_PUSH(builder->arena, table->externals, table->external_count), err)) {
            err->position = 0;
            return false;
        }
        start = at + (*at != '\0');
        start += strspn(start, " ");
    }
    return true;
}

static bool set_group(Builder *builder, const char *text, Error *err)
{
    builder->table->group = text;
    return *text || error_set(err, SQLSTATE_INVALID_PARAMETER, "group needs a name");
}

static bool set_timezone(Builder *builder, const char *text, Error *err)
{
    return zone_load(builder->arena, text, &builder->table->zone, err);
}

/* clang-format off */
static const OptionRule rules[] = {
    { "columns", .scope = FOR_SOURCE, .set = set_body },
    { "topic", .scope = FOR_SOURCE, .set = set_topic },
    { "format", .scope = FOR_SOURCE, .choices = { { "auto", "json" }, { "avro" } } },
    { "envelope", .scope = FOR_SOURCE, .choices = { { "debezium" }, { "flat" } } },
    { "decimal_handling", .scope = FOR_SOURCE, .set = set_decimal_handling,
      .choices.words = { "precise", "double", "string" } },
    { "time_precision", .scope = FOR_SOURCE, .set = set_time_precision,
      .choices.words = { "adaptive", "adaptive_time_microseconds", "connect", "microseconds",
                         "nanoseconds", "isostring" } },
    { "binary_handling", .scope = FOR_SOURCE, .set = set_binary_handling,
      .choices.words = { "bytes", "base64", "base64-url-safe", "hex" } },
    { "errors_tolerance", .scope = FOR_SOURCE, .choices = { { "none" }, { "all" } } },
    { "history", .scope = FOR_SOURCE, .set = set_history,
      .choices.words = { "complete", "partial" } },

    { "query", .scope = FOR_TABLE, .set = set_body },
    { "freshness", "target_lag", FOR_TABLE, .set = set_freshness },
    { "schedule", .scope = FOR_TABLE, .set = set_schedule },
    { "refresh_mode", "auto_refresh_mode", FOR_TABLE, .set = set_refresh_mode,
      .choices.words = { "auto", "incremental", "full" } },
    { "external", .scope = FOR_TABLE, .set = set_externals },
    { "auto_refresh", "auto_refresh_enable", FOR_TABLE, .set = check_auto_refresh },
    { "on_error", .scope = FOR_TABLE, .set = set_on_error, .choices.words = { "fail", "skip" } },
    { "sink", .scope = FOR_TABLE, .choices = { { "postgres" }, { "kafka" } } },
    { "description", .scope = FOR_TABLE, .set = set_description },
    { "group", .scope = FOR_TABLE, .set = set_group },
    { "timezone", .scope = FOR_TABLE, .set = set_timezone },

    { "dead_letter_topic", .scope = FOR_SOURCE },
    { "distributed_by", "distribution_key", .scope = FOR_BOTH },
    { "partition_by", .scope = FOR_TABLE },
    { "partition_format", "partition_key_time_format", .scope = FOR_TABLE },
    { "partition_active", "auto_refresh_partition_active_time", .scope = FOR_TABLE },
    { "partition_retention", "partition_expiration_time", .scope = FOR_TABLE },
    { "partition_hot", "partition_keep_hot_window", .scope = FOR_TABLE },
    { "cold_tablespace", .scope = FOR_TABLE },
    { "sink_topic", .scope = FOR_TABLE },
    { "target_table", .scope = FOR_TABLE },
    { "adopt", .scope = FOR_TABLE },
    { "column_comments", .scope = FOR_TABLE },
    { "indexes", .scope = FOR_TABLE },
    { "grants", .scope = FOR_TABLE },

    { "computing_resource", .scope = FOR_BOTH, .ignored = true },
    { "base_table_cdc_format", .scope = FOR_BOTH, .ignored = true },
    { "binlog_level", .scope = FOR_BOTH, .ignored = true },
    { "binlog_ttl", .scope = FOR_BOTH, .ignored = true },
    { "orientation", .scope = FOR_BOTH, .ignored = true },
    { "table_group", .scope = FOR_BOTH, .ignored = true },
    { "clustering_key", .scope = FOR_BOTH, .ignored = true },
    { "event_time_column", .scope = FOR_BOTH, .ignored = true },
    { "bitmap_columns", .scope = FOR_BOTH, .ignored = true },
    { "dictionary_encoding_columns", .scope = FOR_BOTH, .ignored = true },
    { "storage_mode", .scope = FOR_BOTH, .ignored = true },
};
/* clang-format on */

static const char *kind_name(DraftKind kind)
{
    return kind == DRAFT_SOURCE ? "source" : "dynamic table";
}

static const OptionRule *find_rule(const Span *name, DraftKind kind, Error *err)
{
    Suggestion suggestion = { .typed = name->text };
    for (const OptionRule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        bool applies = rule->scope & (1U << kind);
        if (strcmp(rule->name, name->text) == 0 ||
            (rule->alias && strcmp(rule->alias, name->text) == 0)) {
            if (applies)
                return rule;
            span_error(name, err, SQLSTATE_INVALID_PARAMETER, "a %s has no option \"%s\"",
                       kind_name(kind), name->text);
            error_hint(err, "It is an option of a %s.",
                       kind_name(kind == DRAFT_SOURCE ? DRAFT_TABLE : DRAFT_SOURCE));
            return NULL;
        }
        if (applies)
            suggestion_offer(&suggestion, rule->name);
        if (applies && rule->alias)
            suggestion_offer(&suggestion, rule->alias);
    }
    span_error(name, err, SQLSTATE_INVALID_PARAMETER, "unknown option \"%s\" for a %s", name->text,
               kind_name(kind));
    suggestion_hint(&suggestion, err);
    return NULL;
}

static bool apply_option(Builder *builder, const OptionRule *rule, Error *err)
{
    const Span *name = &builder->option->name;
    const Span *value = &builder->option->value;
    bool has_choices = rule->choices.words[0] != NULL;
    if (rule->ignored) {
        span_notice(name, "option \"%s\" is ignored: it has no meaning outside Hologres",
                    name->text);
        return true;
    }
    if (!rule->set && !has_choices) {
        span_error(name, err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "option \"%s\" is not supported in this version", name->text);
        error_hint(err, "Remove it.");
        return false;
    }
    if (!value->text) {
        span_error(value, err, SQLSTATE_INVALID_PARAMETER, "%s takes a single value", name->text);
        error_hint(err, "Write one string. Quoted pieces with nothing between them are joined.");
        return false;
    }
    if (has_choices &&
        !choice_parse(&rule->choices, name->text, value->text, &builder->choice, err))
        return span_blame(value, err);
    return !rule->set || rule->set(builder, value->text, err) || span_blame(value, err);
}

static bool check_schema(const Draft *draft, Error *err)
{
    const char *schema = draft->name.schema;
    if (strcmp(schema, "freshet") != 0 && strcmp(schema, "freshet_data") != 0 &&
        strncmp(schema, "pg_", 3) != 0)
        return true;
    span_error(&draft->place, err, SQLSTATE_INVALID_DEFINITION, "schema \"%s\" is reserved",
               schema);
    error_hint(err, "Choose another schema: this one belongs to %s.",
               schema[0] == 'f' ? "Freshet" : "PostgreSQL");
    return false;
}

static bool apply_options(Builder *builder, const Draft *draft, Error *err)
{
    const Span *first_use[COUNT_OF(rules)] = { 0 };
    *builder->body = (Span){ 0 };
    if (!check_schema(draft, err))
        return false;
    for (size_t i = 0; i < draft->option_count; i++) {
        builder->option = &draft->options[i];
        const Span *name = &builder->option->name;
        const OptionRule *rule = find_rule(name, draft->kind, err);
        if (!rule)
            return false;
        const Span *earlier = first_use[rule - rules];
        if (earlier) {
            span_error(name, err, SQLSTATE_SYNTAX_ERROR, "\"%s\" is set twice", rule->name);
            error_detail(err, "It is first set at %s.", span_place(builder->arena, earlier));
            return false;
        }
        first_use[rule - rules] = name;
        if (!apply_option(builder, rule, err))
            return false;
    }
    if (!builder->body->text) {
        span_error(&draft->place, err, SQLSTATE_INVALID_DEFINITION,
                   "\"%s\" has neither columns nor a query", draft->name.display);
        error_hint(err, "A source needs \"columns\", and a dynamic table needs \"query\".");
        return false;
    }
    return true;
}

bool draft_to_source(Arena *arena, const Draft *draft, const Config *config, SourceDef *out,
                     Span *columns, Error *err)
{
    *out = (SourceDef){ .name = draft->name };
    if (config->kafka.topic_prefix)
        out->topic = topic_of_table(arena, config->kafka.topic_prefix, draft->name);
    Builder builder = { .arena = arena, .source = out, .body = columns };
    return apply_options(&builder, draft, err);
}

bool draft_to_table(Arena *arena, const Draft *draft, const Config *config, TableDef *out,
                    Span *query, Error *err)
{
    *out = (TableDef){ .name = draft->name, .zone = config->zone };
    Builder builder = { .arena = arena, .table = out, .body = query };
    if (!apply_options(&builder, draft, err))
        return false;
    out->query = query->text;
    return is_timed(out) || set_schedule(&builder, DEFAULT_SCHEDULE, err);
}

void draft_add_option(Arena *arena, Draft *draft, Span name, Span value)
{
    *ARENA_PUSH(arena, draft->options, draft->option_count) = (DraftOption){ name, value };
}

/* A file with a query is a table. One whose "query" is mistyped should hear of that. */
static DraftKind kind_of_file(const ConfNode *root)
{
    Suggestion query = { .typed = "query" };
    bool has_columns = false;
    for (size_t i = 0; i < root->count; i++) {
        const char *name = root->children[i].name.text;
        if (strcmp(name, "query") == 0)
            return DRAFT_TABLE;
        has_columns |= strcmp(name, "columns") == 0;
        suggestion_offer(&query, name);
    }
    if (has_columns)
        return DRAFT_SOURCE;
    for (size_t i = 0; i < root->count; i++) {
        for (size_t r = 0; r < COUNT_OF(rules); r++) {
            if (rules[r].scope == FOR_TABLE && !strcmp(rules[r].name, root->children[i].name.text))
                return DRAFT_TABLE;
        }
    }
    return query.best ? DRAFT_TABLE : DRAFT_SOURCE;
}

static bool is_worker_setting(const ConfNode *node)
{
    const char *name = node->name.text;
    return strcmp(name, "definitions") == 0 || strcmp(name, "kafka") == 0 ||
           strcmp(name, "target") == 0;
}

/* A worker file given as a definition by mistake must keep its passwords. */
static bool refuse_worker_file(const ConfNode *root, Error *err)
{
    for (size_t i = 0; i < root->count; i++) {
        if (is_worker_setting(&root->children[i])) {
            span_error(&root->children[i].name, err, SQLSTATE_INVALID_DEFINITION,
                       "this is a worker file, not a definition");
            error_hint(err, "Name it with -c, and keep it out of the folders of definitions.");
            document_hide_excerpt(err);
            return false;
        }
    }
    return true;
}

/* A file may write `external` as a list of strings; SQL has only the one string. */
static Span option_value(Arena *arena, const ConfNode *node)
{
    Span value = node->value;
    if (node->kind != CONF_LIST || strcmp(node->name.text, "external") != 0)
        return value;
    const char *text = "";
    for (size_t i = 0; i < node->count; i++) {
        if (node->children[i].kind != CONF_STRING)
            return value;
        text = arena_printf(arena, "%s%s%s", text, i ? ", " : "", node->children[i].value.text);
    }
    value.text = text;
    return value;
}

bool draft_from_conf(Arena *arena, const Document *document, Draft *out, Error *err)
{
    ConfNode root;
    if (!conf_file_parse(arena, document, &root, err)) {
        for (size_t i = 0; i < root.count; i++) {
            if (root.children[i].name.text && is_worker_setting(&root.children[i]))
                document_hide_excerpt(err);
        }
        return false;
    }
    if (!refuse_worker_file(&root, err))
        return false;
    *out = (Draft){ .kind = kind_of_file(&root), .place = root.value };
    for (size_t i = 0; i < root.count; i++) {
        const ConfNode *node = &root.children[i];
        if (strcmp(node->name.text, "name") == 0)
            out->place = node->value;
        else
            draft_add_option(arena, out, node->name, option_value(arena, node));
    }
    if (!out->place.text) {
        span_error(&out->place, err, SQLSTATE_INVALID_DEFINITION, "the definition has no name");
        error_hint(err, "Add a line such as name = \"orders\";");
        return false;
    }
    return name_parse(arena, out->place.text, &out->name, err) || span_blame(&out->place, err);
}
