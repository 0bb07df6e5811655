/* Parses a source's list or pattern of topics, and matches names against it. */
#include "freshet/catalog/topic_set.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "freshet/catalog/name.h"

static void free_pattern(void *pattern)
{
    pcre2_code_free(pattern);
}

static bool set_pattern(Arena *arena, SourceDef *source, const Config *config, Error *err)
{
    int code;
    PCRE2_SIZE offset;
    pcre2_code *pattern = pcre2_compile((PCRE2_SPTR)source->topic, PCRE2_ZERO_TERMINATED,
                                        PCRE2_ANCHORED, &code, &offset, NULL);
    if (!pattern) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(code, reason, sizeof reason);
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid topic pattern \"%s\": %s",
                         source->topic, (const char *)reason);
    }
    arena_defer(arena, free_pattern, pattern);
    source->topics = ARENA_NEW(arena, TopicSet, 1);
    source->topics->pattern = pattern;
    source->topics->worker_name = config->name ? arena_strdup(arena, config->name) : NULL;
    source_exclude_topic(arena, source, config->kafka.transaction_topic);
    source_exclude_topic(arena, source, config->kafka.heartbeat_topic);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_among(const char *const *names, size_t count, const char *topic)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names[i], topic) == 0)
            return true;
    }
    return false;
}

/* The names are sorted, so that their order in the option does not make another source of it. */
static bool set_list(Arena *arena, SourceDef *source, Error *err)
{
    TopicSet *set = ARENA_NEW(arena, TopicSet, 1);
    char *rest = arena_strdup(arena, source->topic);
    for (char *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " \t\r\n");
        for (size_t len = strlen(name); len && strchr(" \t\r\n", name[len - 1]);)
            name[--len] = '\0';
        if (!topic_check("topic", name, TOPIC_MAX_BYTES, err)) {
            if (strpbrk(name, "^*+?[(|\\"))
                error_hint(err, "A pattern begins with ^, and cannot be part of a list.");
            return false;
        }
        if (is_among(set->names, set->name_count, name))
            return error_set(err, SQLSTATE_INVALID_PARAMETER, "topic \"%s\" is listed twice", name);
        *ARENA_PUSH(arena, set->names, set->name_count) = name;
    }
    qsort(set->names, set->name_count, sizeof *set->names, compare_names);
    Buf text = { 0 };
    for (size_t i = 0; i < set->name_count; i++)
        buf_printf(&text, "%s%s", i ? ", " : "", set->names[i]);
    source->topic = arena_string(arena, buf_bytes(&text));
    buf_free(&text);
    source->topics = set->name_count > 1 ? set : NULL;
    return true;
}

bool source_set_topic(Arena *arena, SourceDef *source, const Config *config, const char *text,
                      Error *err)
{
    source->topic = text;
    return text[0] == '^' ? set_pattern(arena, source, config, err) : set_list(arena, source, err);
}

void source_exclude_topic(Arena *arena, SourceDef *source, const char *topic)
{
    TopicSet *set = source->topics;
    if (topic && set && set->pattern)
        *ARENA_PUSH(arena, set->excluded, set->excluded_count) = arena_strdup(arena, topic);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Kafka's own topics and Debezium's heartbeats begin with two underscores. */
static bool is_internal(const TopicSet *set, const char *topic)
{
    if (starts_with(topic, "__"))
        return true;
    if (!set->worker_name || !starts_with(topic, set->worker_name))
        return false;
    const char *rest = topic + strlen(set->worker_name);
    return starts_with(rest, "-backup-") || starts_with(rest, "-flow-") ||
           strcmp(rest, "-dead-letters") == 0;
}

bool source_has_topic(const SourceDef *source, const char *topic)
{
    const TopicSet *set = source->topics;
    if (!set)
        return source->topic && strcmp(source->topic, topic) == 0;
    if (!set->pattern)
        return is_among(set->names, set->name_count, topic);
    if (is_internal(set, topic) || is_among(set->excluded, set->excluded_count, topic))
        return false;
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int found =
        pcre2_match(set->pattern, (PCRE2_SPTR)topic, PCRE2_ZERO_TERMINATED, 0, 0, match, NULL);
    pcre2_match_data_free(match);
    return found >= 0;
}

void source_mark_topic_columns(SourceDef *source)
{
    for (size_t i = 0; i < source->schema.count; i++) {
        const Column *column = &source->schema.columns[i];
        ColumnOptions *options = &source->column_options[i];
        if (options->generated_as ||
            (column->type.id != TYPE_TEXT && column->type.id != TYPE_VARCHAR))
            continue;
        if (strcmp(column->name, "__topic") == 0)
            options->origin = COLUMN_TOPIC;
        else if (strcmp(column->name, "__source_table") == 0)
            options->origin = COLUMN_SOURCE_TABLE;
    }
}
