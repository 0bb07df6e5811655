/* Hashes the mirror's rows as the database hashes its own, and finds their ranges. */
#include "ranges.h"

#include "events.h"
#include "freshet/base/memory.h"
#include "freshet/types/row.h"

/*
 * A range takes one more chunk for every so many ranges before it. A billion rows then make about
 * 140,000 ranges.
 */
enum { RANGE_ROWS = 1000, RANGES_PER_GROWTH = 10000 };

void ranges_init(Ranges *ranges, const Layout *layout)
{
    const SourceDef *source = layout->source;
    const Relation *first = &layout->relations[0];
    *ranges = (Ranges){ .source = source,
                        .driver = first->connection->driver,
                        .is_hashed = MEM_NEW(bool, source->schema.count),
                        .is_flattened = MEM_NEW(bool, source->schema.count),
                        .sha256 = EVP_MD_fetch(NULL, "SHA256", NULL),
                        .digest = EVP_MD_CTX_new(),
                        .row = MEM_NEW(Value, source->schema.count) };
    memset(ranges->is_hashed, true, source->schema.count);
    for (const Relation *relation = first; relation < first + layout->relation_count; relation++) {
        for (size_t i = 0; i < source->schema.count; i++) {
            ranges->is_flattened[i] |= is_sent_flattened(relation, i);
            ranges->is_hashed[i] &= !relation->columns[i].is_awaited &&
                                    (source->key_count || !relation->columns[i].sql.may_be_unsent);
        }
    }
    if (layout->relation_count == 1)
        ranges->key = relation_ordered_key(source, first, layout->arena);
    if (ranges->key) {
        ranges->key_count = first->key->count;
    } else {
        ranges->items = MEM_NEW(Range, HASH_RANGE_COUNT);
        ranges->count = HASH_RANGE_COUNT;
    }
}

void ranges_free(Ranges *ranges)
{
    free(ranges->items);
    free(ranges->is_hashed);
    free(ranges->is_flattened);
    free(ranges->row);
    EVP_MD_free(ranges->sha256);
    EVP_MD_CTX_free(ranges->digest);
    buf_free(&ranges->text);
    arena_free(&ranges->scratch);
}

const char *ranges_hash_sql(const Ranges *ranges, const Relation *relation, Arena *arena)
{
    size_t count = ranges->source->schema.count;
    const char **hashed = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const ColumnSql *sql = &relation->columns[i].sql;
        hashed[i] = !ranges->is_hashed[i]                         ? "NULL"
                    : ranges->is_flattened[i] && sql->hashed_flat ? sql->hashed_flat
                                                                  : sql->hashed;
    }
    return ranges->driver->hash_sql(arena, hashed, count);
}

void ranges_append(Ranges *ranges, Range chunk)
{
    int64_t full_rows = RANGE_ROWS * (int64_t)(1 + ranges->count / RANGES_PER_GROWTH);
    if (ranges->count == 0 || ranges->items[ranges->count - 1].row_count >= full_rows)
        *MEM_PUSH(ranges->items, ranges->count) = (Range){ 0 };
    Range *range = &ranges->items[ranges->count - 1];
    range->last = chunk.last;
    range->row_count += chunk.row_count;
    range->hash_sum += chunk.hash_sum;
}

static uint64_t hash_row(Ranges *ranges, const Delta *rows, size_t index)
{
    const Schema *schema = &ranges->source->schema;
    arena_reset(&ranges->scratch);
    for (size_t i = 0; i < schema->count; i++) {
        Value value = ranges->is_hashed[i] ? rows->columns[i][index] : VALUE_NULL;
        ranges->row[i] =
            ranges->is_flattened[i] ? upstream_flatten_interval(value, &ranges->scratch) : value;
    }
    ranges->text.len = 0;
    ranges->driver->format_row(schema, ranges->row, &ranges->text);
    uint8_t digest[EVP_MAX_MD_SIZE] = { 0 };
    EVP_DigestInit_ex(ranges->digest, ranges->sha256, NULL);
    EVP_DigestUpdate(ranges->digest, ranges->text.data, ranges->text.len);
    EVP_DigestFinal_ex(ranges->digest, digest, NULL);
    Bytes bytes = bytes_of(digest, sizeof digest);
    return take_be64(&bytes) >> (64 - ROW_HASH_BITS);
}

static size_t find_by_key(Ranges *ranges, const Delta *rows, size_t row)
{
    Buf *key = &ranges->text;
    key->len = 0;
    for (size_t i = 0; i < ranges->key_count; i++) {
        size_t column = ranges->key[i];
        key_encode(ranges->source->schema.columns[column].type, rows->columns[column][row], key);
    }
    size_t low = 0, high = ranges->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(buf_bytes(key), ranges->items[middle].last.key) <= 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

size_t ranges_find(Ranges *ranges, const Delta *rows, size_t row)
{
    return ranges->key ? find_by_key(ranges, rows, row)
                       : hash_row(ranges, rows, row) % HASH_RANGE_COUNT;
}

void ranges_subtract(Ranges *ranges, const Delta *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t hash = hash_row(ranges, rows, i);
        Range *range =
            &ranges->items[ranges->key ? find_by_key(ranges, rows, i) : hash % HASH_RANGE_COUNT];
        range->row_count -= rows->weights[i];
        range->hash_sum -= hash * (uint64_t)rows->weights[i];
    }
}
