/*
 * A source's option `topic` is one name, a list of names with commas between them, or a pattern: a
 * Perl-style regular expression that begins with ^. A TopicSet stands for a list or a pattern.
 */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/catalog/definition.h"

struct TopicSet {
    const char **names; /* of a list: two or more, sorted. A pattern has none */
    size_t name_count;
    void *pattern;           /* compiled; NULL for a list */
    const char *worker_name; /* with which the names of Freshet's own topics begin */
    const char **excluded;   /* other topics that the pattern never matches */
    size_t excluded_count;
};

/* Interprets the option's text, and sets `source->topic` and `source->topics`. */
bool source_set_topic(Arena *arena, SourceDef *source, const Config *config, const char *text,
                      Error *err);

/* Keeps the source's pattern, if it has one, from matching a topic that Freshet writes. */
void source_exclude_topic(Arena *arena, SourceDef *source, const char *topic);

/* Whether the source reads that topic, if it exists. Any thread may ask. */
bool source_has_topic(const SourceDef *source, const char *topic);

/*
 * Sets the origin of the text columns named __topic and __source_table. The source must have its
 * schema and its `column_options`.
 */
void source_mark_topic_columns(SourceDef *source);
