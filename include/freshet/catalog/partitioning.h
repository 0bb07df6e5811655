/* Describes how a table's rows are divided into partitions, and finds the partition for a value. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/catalog/document.h"

enum {
    PARTITION_TABLES_MAX = 4096, /* the limit on a table's partitions times its buckets */
    PARTITION_VALUE_MAX = 200    /* the limit on the bytes of a key that has no format */
};

typedef enum PartitionUnit { BY_YEAR, BY_MONTH, BY_DAY, BY_HOUR } PartitionUnit;

typedef struct PartitionFormat {
    const char *name;
    const char *mask; /* each # is the next digit of YYYYMMDDHH */
    PartitionUnit unit;
} PartitionFormat;

/* The list ends with a zeroed format. The first format of each unit is that unit's default. */
extern const PartitionFormat partition_formats[];

/* An option's value, and where it was written. `text` is NULL if the option was not given. */
typedef struct PartitionOption {
    const char *text;
    Span place;
} PartitionOption;

struct Partitioning {
    PartitionOption column;        /* without one, the table is only distributed */
    const PartitionFormat *format; /* as written, or NULL */
    Span format_place;
    PartitionOption active; /* these three are intervals, as PostgreSQL reads them */
    PartitionOption retention;
    PartitionOption hot;
    PartitionOption cold_tablespace;
    const char **distribution; /* the columns that choose a row's bucket */
    size_t distribution_count;
    Span distribution_place;
    int buckets; /* 0 unless distributed */
    Span buckets_place;

    /* partitioning_bind sets these, so they are unset if only PostgreSQL can plan the query. */
    TypeId key_type;
    size_t *routing_columns; /* the columns whose values decide where a row is stored */
    size_t routing_column_count;
};

/* Checks the options against the query's columns. An error has a location. */
bool partitioning_bind(Arena *arena, const TableDef *table, const Schema *schema, Error *err);

/*
 * Whether readers may see something other than the query's result, because old partitions stop
 * refreshing or expire.
 */
bool partitioning_may_differ_from_query(const Partitioning *partitioning);

/*
 * Appends a description of how the rows are divided, which is compared to detect a change of
 * layout. Appends nothing for NULL.
 */
void partitioning_layout(const Partitioning *partitioning, Buf *out);

/*
 * Checks that REFRESH ... PARTITION (column = value) names a valid partition. `column` may be NULL.
 */
bool partitioning_check_refresh(const TableDef *table, const char *column, const char *value,
                                Error *err);

/* Describes a table's partition column. */
typedef struct PartitionKey {
    TypeId type;
    const PartitionFormat *format; /* NULL if each value is a partition of its own */
    const Zone *zone;
} PartitionKey;

/* Fails unless the table's options suit a column of that type. */
bool partition_key_init(const TableDef *table, TypeId type, PartitionKey *key, Error *err);

/* Whether a partition takes a range of the key's values, rather than one. */
static inline bool partition_key_is_range(const PartitionKey *key)
{
    return key->type == TYPE_DATE || key->type == TYPE_TIMESTAMP || key->type == TYPE_TIMESTAMPTZ;
}

/* A range includes its lower end and excludes its upper end. */
typedef struct PeriodRange {
    int64_t lower;
    int64_t upper;
} PeriodRange;

/*
 * A period is the set of keys that share a partition. Periods follow the wall clock of the table's
 * time zone. So a day can have 23 or 25 hours, and an hour that the clock repeats is one period of
 * two hours.
 */
typedef struct PartitionPeriod {
    char value[PARTITION_VALUE_MAX + 1]; /* in the key's format */
    PeriodRange time_us;                 /* as timestamptz; zero without a format */
    PeriodRange keys;                    /* in the key's own type, if that has ranges */
} PartitionPeriod;

/*
 * Finds the period of a key. Returns false if the key belongs to no period: it is NULL, a text or
 * number that is not in the format, or a time in a year outside 1 to 9999.
 */
bool period_of(const PartitionKey *key, Value value, PartitionPeriod *period);

/* Like period_of, but parses `text`, which is a period's `value` or any key as SQL writes it. */
bool period_parse(const PartitionKey *key, const char *text, PartitionPeriod *period);

/* Returns the range of all keys that belong to a period. Only for a key that has ranges. */
PeriodRange period_limits(const PartitionKey *key);
