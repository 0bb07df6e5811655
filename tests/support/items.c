/* Makes the definitions and the decoded events of the `items` source. */
#include "support/items.h"

#include "freshet/types/row.h"
#include "support/unit.h"

Project *items_project(const char *sql)
{
    static const Config config = { 0 };
    Arena arena = { 0 };
    Error err = { 0 };
    const char *text = arena_printf(
        &arena, "CREATE TABLE items (id int PRIMARY KEY, amount int) WITH (topic = 'items'); %s",
        sql);
    Document document = *document_of(&arena, "items.sql", bytes_str(text), &err);
    document.notices = &(Notices){ .arena = &arena };
    Project *project = project_build(&config, &document, 1, &err);
    if (!project)
        fail_msg("%s", err.message);
    arena_free(&arena);
    return project;
}

Store *items_store(void)
{
    Error err = { 0 };
    Store *store = store_open(&(StoreOptions){ .memory_budget = 64 << 20 }, &err);
    assert_non_null(store);
    return store;
}

Event items_delete(Arena *arena, int64_t offset, int id)
{
    Buf key = { 0 };
    key_encode(type_of(TYPE_INT4), value_int(id), &key);
    uint64_t position = (uint64_t)offset + 1;
    Event event = { .op = EVENT_DELETE,
                    .offset = offset,
                    .position = position,
                    .key_position.major = position,
                    .time_ms = offset + 1,
                    .key = arena_copy(arena, buf_bytes(&key)) };
    buf_free(&key);
    return event;
}

Event items_upsert(Arena *arena, int64_t offset, int id, int amount)
{
    Buf row = { 0 };
    value_encode(type_of(TYPE_INT4), value_int(id), &row);
    value_encode(type_of(TYPE_INT4), value_int(amount), &row);
    Event event = items_delete(arena, offset, id);
    event.op = EVENT_UPDATE;
    event.row = arena_copy(arena, buf_bytes(&row));
    buf_free(&row);
    return event;
}
