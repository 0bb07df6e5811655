/* Declares the tables of rules that interpret the options of a raw definition. */
#pragma once

#include "enum_value.h"
#include "freshet/catalog/raw_def.h"

/* The definition being filled, and the option being applied to it. */
typedef struct DefBuilder {
    Arena *arena;
    SourceDef *source;
    TableDef *table;
    const Config *config;
    Span *body; /* the columns or the query */
    const RawOption *option;
    int choice; /* the value's index in `choices`, for an option that has them */
} DefBuilder;

/* How one option is checked and applied. */
typedef struct OptionRule {
    const char *name;
    const char *alias;
    const char *help;
    bool ignored; /* means something only to Hologres */
    EnumValues choices;
    bool (*set)(DefBuilder *builder, const char *text, Error *err);
} OptionRule;

/* Each table ends with a zeroed rule. */
extern const OptionRule source_rules[];
extern const OptionRule table_rules[];

/* For the option that holds the columns or the query. */
bool option_set_body(DefBuilder *builder, const char *text, Error *err);

/* The length of the name in double quotes with which the text begins; 0 if there is none. */
size_t option_quoted_length(Bytes text);

/* Runs after the last option. It fills in defaults, and checks the options against each other. */
bool table_options_finish(DefBuilder *builder, Error *err);

/* The options of options_partition.c, and their part of table_options_finish. */
bool option_set_partition_by(DefBuilder *builder, const char *text, Error *err);
bool option_set_partition_format(DefBuilder *builder, const char *text, Error *err);
bool option_set_partition_active(DefBuilder *builder, const char *text, Error *err);
bool option_set_partition_retention(DefBuilder *builder, const char *text, Error *err);
bool option_set_partition_hot(DefBuilder *builder, const char *text, Error *err);
bool option_set_cold_tablespace(DefBuilder *builder, const char *text, Error *err);
bool option_set_distributed_by(DefBuilder *builder, const char *text, Error *err);
bool option_set_distribution_buckets(DefBuilder *builder, const char *text, Error *err);
bool partition_options_finish(DefBuilder *builder, Error *err);
