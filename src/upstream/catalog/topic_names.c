/* Works out which database and which table a topic's name stands for. */
#include "topic_names.h"

#include <ctype.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>

#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"

size_t source_named_topics(const SourceDef *source, const char *const **topics)
{
    *topics = source->topics ? source->topics->names : &source->topic;
    return source->topics ? source->topics->name_count : source->topic != NULL;
}

size_t config_of_topic(const UpstreamConfigs *configs, const char *topic)
{
    size_t best = configs->count, best_len = 0;
    for (size_t i = 0; i < configs->count; i++) {
        const char *prefix = configs->items[i].topic_prefix;
        size_t len = prefix ? strlen(prefix) : 0;
        bool fits = !prefix || (strncmp(topic, prefix, len) == 0 && topic[len] == '.');
        if (fits && (best == configs->count || len > best_len)) {
            best = i;
            best_len = len;
        }
    }
    return best;
}

static bool pattern_allows_prefix(const TopicSet *set, const char *prefix)
{
    char start[TOPIC_MAX_BYTES + 2];
    snprintf(start, sizeof start, "%s.", prefix);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int found = pcre2_match(set->pattern, (PCRE2_SPTR)start, PCRE2_ZERO_TERMINATED, 0,
                            PCRE2_PARTIAL_HARD, match, NULL);
    pcre2_match_data_free(match);
    return found >= 0 || found == PCRE2_ERROR_PARTIAL;
}

bool config_fits_source(const UpstreamConfigs *configs, size_t index, const SourceDef *source)
{
    const char *prefix = configs->items[index].topic_prefix, *const * topics;
    size_t count = source_named_topics(source, &topics);
    for (size_t i = 0; i < count; i++) {
        if (config_of_topic(configs, topics[i]) == index)
            return true;
    }
    return count == 0 &&
           (!prefix || (source->topics && pattern_allows_prefix(source->topics, prefix)));
}

const char *table_topic_in_source(Arena *arena, const char *prefix, const CatalogTable *table,
                                  const SourceDef *source)
{
    char topic[TOPIC_MAX_BYTES + 1];
    size_t prefix_len = strlen(prefix), suffix_len = strlen(table->topic_suffix);
    if (prefix_len + suffix_len >= sizeof topic)
        return NULL;
    memcpy(mempcpy(topic, prefix, prefix_len), table->topic_suffix, suffix_len + 1);
    const char *name = prefix_len ? topic : topic + 1;
    return source_has_topic(source, name) ? arena_strdup(arena, name) : NULL;
}

/* The text with which a pattern's matches begin, as far as the pattern spells it out. */
static const char *literal_start(Arena *arena, const char *pattern)
{
    char *start = arena_strdup(arena, pattern), *out = start;
    for (const char *in = pattern + 1;; in++) {
        in += *in == '\\' && ispunct((unsigned char)in[1]);
        if (!isalnum((unsigned char)*in) && (!*in || !strchr("._-", *in)))
            break;
        *out++ = *in;
    }
    *out = '\0';
    return start;
}

static bool source_reads_a_table(const Catalog *catalog, const char *prefix,
                                 const SourceDef *source)
{
    for (size_t i = 0; i < catalog->table_count; i++) {
        if (table_topic_in_source(catalog->arena, prefix, &catalog->tables[i], source))
            return true;
    }
    return false;
}

const char *guess_topic_prefix(const Catalog *catalog, const SourceDef *source)
{
    const char *const *topics;
    if (!source->topic)
        return NULL;
    const char *start = source_named_topics(source, &topics)
                            ? topics[0]
                            : literal_start(catalog->arena, source->topic);
    for (const char *dot = start; (dot = strchr(dot, '.')); dot++) {
        const char *prefix = arena_string(catalog->arena, bytes_of(start, (size_t)(dot - start)));
        if (source_reads_a_table(catalog, prefix, source))
            return prefix;
    }
    return source_reads_a_table(catalog, "", source) ? "" : NULL;
}
