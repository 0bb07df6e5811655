/* Keeps failing rows in a map from (message, row as text) to a count. */
#include "freshet/ops/failing_rows.h"

#include "freshet/ops/bag.h"
#include "freshet/state/part.h"
#include "freshet/types/utf8.h"

void failing_rows_open(FailingRows *rows, Store *store, const char *prefix)
{
    Buf name = { 0 };
    buf_printf(&name, "%sfailures", prefix);
    rows->part = store_open_part(store, buf_str(&name));
    store_lock(rows->part);
    rows->counts = store_map(rows->part, buf_str(&name));
    rows->count = map_count(rows->counts);
    store_unlock(rows->part);
    buf_free(&name);
}

void failing_rows_add(FailingRows *rows, const char *message, Bytes row, int64_t weight)
{
    Buf text = { 0 }, scratch = { 0 };
    buf_put_sized(&text, bytes_str(message));
    buf_put_bytes(&text, row);
    store_lock(rows->part);
    MapKey key = map_key(rows->counts, buf_bytes(&text));
    count_add_stored(rows->counts, &key, weight, &scratch);
    rows->count = map_count(rows->counts);
    if (store_is_due(rows->part))
        store_maintain(rows->part, false);
    store_unlock(rows->part);
    buf_free(&text);
    buf_free(&scratch);
}

size_t failing_rows_list(FailingRows *rows, size_t limit, Arena *arena, FailingRow **list)
{
    size_t count = 0;
    *list = NULL;
    store_lock(rows->part);
    for (MapCursor cursor = { 0 }; !cursor.done && count < limit;) {
        MapEntry *entries;
        size_t found = map_scan(rows->counts, &cursor, limit - count, arena, &entries);
        for (size_t i = 0; i < found && count < limit; i++) {
            FailingRow *row = ARENA_PUSH(arena, *list, count);
            row->message = arena_string(arena, take_sized(&entries[i].key));
            row->row = arena_string(arena, entries[i].key);
            row->count = take_signed(&entries[i].value);
        }
    }
    store_unlock(rows->part);
    return count;
}

bool failing_rows_check(FailingRows *rows, Error *err)
{
    enum { SHOWN_CHARACTERS = 200 };
    Arena arena = { 0 };
    FailingRow *first;
    unsigned long long count = rows->count;
    bool ok = count == 0 || failing_rows_list(rows, 1, &arena, &first) == 0;
    if (!ok) {
        Bytes row = bytes_str(first->row);
        Bytes shown = utf8_prefix(row, SHOWN_CHARACTERS);
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "%s", first->message);
        error_detail(err, "The query fails on %llu %s %.*s%s.", count,
                     count == 1 ? "row:" : "rows, such as", BYTES_ARGS(shown),
                     shown.len < row.len ? "..." : "");
    }
    arena_free(&arena);
    return ok;
}
