/* Reads a raw definition from a .conf file, and interprets its options by the tables of rules. */
#include "freshet/catalog/raw_def.h"

#include "conf_file.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/placeholder.h"
#include "options.h"

/*
 * Freshet accepts the dynamic table definitions of Alibaba's Hologres. These options of Hologres
 * have no meaning here, and are ignored.
 */
static const OptionRule ignored_rules[] = {
    { "computing_resource", .ignored = true }, { "base_table_cdc_format", .ignored = true },
    { "binlog_level", .ignored = true },       { "binlog_ttl", .ignored = true },
    { "orientation", .ignored = true },        { "table_group", .ignored = true },
    { "clustering_key", .ignored = true },     { "event_time_column", .ignored = true },
    { "bitmap_columns", .ignored = true },     { "dictionary_encoding_columns", .ignored = true },
    { "storage_mode", .ignored = true },       { 0 },
};

static const char *kind_name(DefKind kind)
{
    return kind == DEF_SOURCE ? "source" : "dynamic table";
}

bool option_set_body(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    *builder->body = builder->option->value;
    return true;
}

static const OptionRule *rules_of(DefKind kind)
{
    return kind == DEF_SOURCE ? source_rules : table_rules;
}

static const OptionRule *rule_named(const OptionRule *rules, const char *name)
{
    for (const OptionRule *rule = rules; rule->name; rule++) {
        if (strcmp(rule->name, name) == 0 || (rule->alias && strcmp(rule->alias, name) == 0))
            return rule;
    }
    return NULL;
}

static void offer_rules(Suggestion *suggestion, const OptionRule *rules)
{
    for (const OptionRule *rule = rules; rule->name; rule++) {
        suggestion_offer(suggestion, rule->name);
        if (rule->alias)
            suggestion_offer(suggestion, rule->alias);
    }
}

static const OptionRule *lookup_rule(const char *name, DefKind kind)
{
    const OptionRule *rule = rule_named(rules_of(kind), name);
    return rule ? rule : rule_named(ignored_rules, name);
}

static const OptionRule *find_rule(const Span *name, DefKind kind, Error *err)
{
    const OptionRule *rule = lookup_rule(name->text, kind);
    if (rule)
        return rule;
    DefKind other = kind == DEF_SOURCE ? DEF_TABLE : DEF_SOURCE;
    if (rule_named(rules_of(other), name->text)) {
        span_error(name, err, SQLSTATE_INVALID_PARAMETER, "a %s has no option \"%s\"",
                   kind_name(kind), name->text);
        error_hint(err, "It is an option of a %s.", kind_name(other));
        return NULL;
    }
    Suggestion suggestion = { .typed = name->text };
    offer_rules(&suggestion, rules_of(kind));
    offer_rules(&suggestion, ignored_rules);
    span_error(name, err, SQLSTATE_INVALID_PARAMETER, "unknown option \"%s\" for a %s", name->text,
               kind_name(kind));
    suggestion_hint(&suggestion, err);
    return NULL;
}

/* These options differ between deployments. In any other option, "${env:" is plain text. */
static bool takes_placeholders(const OptionRule *rule)
{
    static const char *const names[] = { "topic",     "dead_letter_topic", "sink_topic",
                                         "freshness", "schedule",          "timezone" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(names[i], rule->name) == 0)
            return true;
    }
    return false;
}

/*
 * The raw definition is not changed, so the placeholders, not their values, are printed and stored.
 */
static bool set_expanded(DefBuilder *builder, const OptionRule *rule, Error *err)
{
    const Span *value = &builder->option->value;
    const char *text = placeholders_expand(builder->arena, builder->config,
                                           !value->document->is_statement, value->text, err);
    if (text && rule->set(builder, text, err))
        return true;
    if (text && strcmp(text, value->text) != 0)
        placeholders_redact_error(rule->name, err);
    return span_locate_error(value, err);
}

static bool apply_option(DefBuilder *builder, const OptionRule *rule, Error *err)
{
    const Span *name = &builder->option->name;
    const Span *value = &builder->option->value;
    bool has_choices = rule->choices.words[0] != NULL;
    if (rule->ignored) {
        span_notice(name, "option \"%s\" is ignored: it has no meaning outside Hologres",
                    name->text);
        return true;
    }
    if (!value->text) {
        span_error(value, err, SQLSTATE_INVALID_PARAMETER, "%s takes a single value", name->text);
        error_hint(err, "Write one string. Quoted pieces with nothing between them are joined.");
        return false;
    }
    if (has_choices &&
        !enum_value_parse(&rule->choices, name->text, value->text, &builder->choice, err))
        return span_locate_error(value, err);
    if (rule->set && takes_placeholders(rule))
        return set_expanded(builder, rule, err);
    return !rule->set || rule->set(builder, value->text, err) || span_locate_error(value, err);
}

static bool check_schema(const RawDef *raw_def, Error *err)
{
    const char *schema = raw_def->name.schema;
    if (strcmp(schema, "freshet") != 0 && strcmp(schema, "freshet_data") != 0 &&
        strncmp(schema, "pg_", 3) != 0)
        return true;
    span_error(&raw_def->place, err, SQLSTATE_INVALID_DEFINITION, "schema \"%s\" is reserved",
               schema);
    error_hint(err, "Choose another schema: this one belongs to %s.",
               schema[0] == 'f' ? "Freshet" : "PostgreSQL");
    return false;
}

static bool apply_options(DefBuilder *builder, const RawDef *raw_def, Error *err)
{
    *builder->body = (Span){ 0 };
    if (!check_schema(raw_def, err))
        return false;
    for (size_t i = 0; i < raw_def->option_count; i++) {
        builder->option = &raw_def->options[i];
        const Span *name = &builder->option->name;
        const OptionRule *rule = find_rule(name, raw_def->kind, err);
        if (!rule)
            return false;
        for (size_t n = 0; n < i; n++) {
            const Span *earlier = &raw_def->options[n].name;
            if (lookup_rule(earlier->text, raw_def->kind) != rule)
                continue;
            span_error(name, err, SQLSTATE_SYNTAX_ERROR, "\"%s\" is set twice", rule->name);
            error_detail(err, "It is first set at %s.", span_place(builder->arena, earlier));
            return false;
        }
        if (!apply_option(builder, rule, err))
            return false;
    }
    if (!builder->body->text) {
        span_error(&raw_def->place, err, SQLSTATE_INVALID_DEFINITION,
                   "\"%s\" has neither columns nor a query", raw_def->name.display);
        error_hint(err, "A source needs \"columns\", and a dynamic table needs \"query\".");
        return false;
    }
    return true;
}

bool raw_def_to_source(Arena *arena, const RawDef *raw_def, const Config *config, SourceDef *out,
                       Span *columns, Error *err)
{
    *out = (SourceDef){ .name = raw_def->name };
    if (config->kafka.topic_prefix)
        out->topic = topic_of_table(arena, config->kafka.topic_prefix, raw_def->name);
    DefBuilder builder = { .arena = arena, .config = config, .source = out, .body = columns };
    return apply_options(&builder, raw_def, err);
}

bool raw_def_to_table(Arena *arena, const RawDef *raw_def, const Config *config, TableDef *out,
                      Span *query, Error *err)
{
    *out = (TableDef){ .name = raw_def->name, .zone = config->zone, .no_data = raw_def->no_data };
    DefBuilder builder = { .arena = arena, .config = config, .table = out, .body = query };
    if (!apply_options(&builder, raw_def, err))
        return false;
    out->query = query->text;
    return table_options_finish(&builder, err) ||
           (err->place ? false : span_locate_error(&raw_def->place, err));
}

void raw_def_add_option(Arena *arena, RawDef *raw_def, Span name, Span value)
{
    *ARENA_PUSH(arena, raw_def->options, raw_def->option_count) = (RawOption){ name, value };
}

const RawOption *raw_def_option(const RawDef *raw_def, const char *name)
{
    const OptionRule *rule = lookup_rule(name, raw_def->kind);
    for (size_t i = 0; rule && i < raw_def->option_count; i++) {
        if (lookup_rule(raw_def->options[i].name.text, raw_def->kind) == rule)
            return &raw_def->options[i];
    }
    return NULL;
}

void raw_def_set_option(Arena *arena, RawDef *raw_def, const char *name, const char *value)
{
    const RawOption *replaced = raw_def_option(raw_def, name);
    RawDef before = *raw_def;
    raw_def->options = NULL;
    raw_def->option_count = 0;
    for (size_t i = 0; i < before.option_count; i++) {
        if (&before.options[i] != replaced)
            raw_def_add_option(arena, raw_def, before.options[i].name, before.options[i].value);
    }
    if (value)
        raw_def_add_option(arena, raw_def, (Span){ .text = name }, (Span){ .text = value });
}

bool raw_def_check_option(DefKind kind, const Span *name, Error *err)
{
    return find_rule(name, kind, err) != NULL;
}

/*
 * A file with a query defines a table. A mistyped "query" also counts, so that the error is about
 * the typing mistake.
 */
static DefKind kind_of_file(const ConfNode *root)
{
    Suggestion query = { .typed = "query" };
    bool has_columns = false;
    for (size_t i = 0; i < root->count; i++) {
        const char *name = root->children[i].name.text;
        if (strcmp(name, "query") == 0)
            return DEF_TABLE;
        has_columns |= strcmp(name, "columns") == 0;
        suggestion_offer(&query, name);
    }
    if (has_columns)
        return DEF_SOURCE;
    for (size_t i = 0; i < root->count; i++) {
        const char *name = root->children[i].name.text;
        if (rule_named(table_rules, name) && !rule_named(source_rules, name))
            return DEF_TABLE;
    }
    return query.best ? DEF_TABLE : DEF_SOURCE;
}

static bool is_worker_setting(const ConfNode *node)
{
    const char *name = node->name.text;
    return strcmp(name, "definitions") == 0 || strcmp(name, "kafka") == 0 ||
           strcmp(name, "target") == 0;
}

/* If a worker file is given as a definition by mistake, the error must not show its passwords. */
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

/* A list that the option cannot take keeps no text, and is refused when the option is applied. */
static bool add_conf_option(Arena *arena, RawDef *raw_def, const ConfNode *node, Error *err)
{
    Span value = node->value;
    Span *entries = ARENA_NEW(arena, Span, node->count);
    bool is_list = node->kind == CONF_LIST && raw_def_takes_list(node->name.text);
    for (size_t i = 0; is_list && i < node->count; i++) {
        entries[i] = node->children[i].value;
        if (node->children[i].kind != CONF_STRING)
            return span_error(&entries[i], err, SQLSTATE_INVALID_PARAMETER,
                              "%s takes a list of strings", node->name.text);
    }
    if (is_list && !raw_def_join_list(arena, node->name.text, entries, node->count, &value, err))
        return false;
    raw_def_add_option(arena, raw_def, node->name, value);
    return true;
}

bool raw_def_from_conf(Arena *arena, const Document *document, RawDef *out, Error *err)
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
    *out = (RawDef){ .kind = kind_of_file(&root), .place = root.value };
    for (size_t i = 0; i < root.count; i++) {
        const ConfNode *node = &root.children[i];
        if (strcmp(node->name.text, "name") == 0)
            out->place = node->value;
        else if (!add_conf_option(arena, out, node, err))
            return false;
    }
    if (!out->place.text) {
        span_error(&out->place, err, SQLSTATE_INVALID_DEFINITION, "the definition has no name");
        error_hint(err, "Add a line such as name = \"orders\";");
        return false;
    }
    return name_parse(arena, out->place.text, &out->name, err) ||
           span_locate_error(&out->place, err);
}

bool raw_def_option_at(DefKind kind, size_t index, OptionInfo *out)
{
    const OptionRule *rule = rules_of(kind);
    while (rule->name && index--)
        rule++;
    *out = (OptionInfo){ rule->name, rule->help, rule->choices.words };
    return rule->name != NULL;
}
