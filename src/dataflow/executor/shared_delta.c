/* One allocation holds the struct, the arrays of the delta, and the bytes of its values. */
#include "shared_delta.h"

#include "freshet/base/memory.h"

static size_t aligned(size_t size)
{
    enum { ALIGNMENT = 16 };
    return (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
}

static void *take_room(uint8_t **room, size_t size)
{
    void *taken = *room;
    *room += aligned(size);
    return taken;
}

static size_t bytes_of_column(const Value *values, size_t count)
{
    size_t size = 0;
    for (size_t row = 0; row < count; row++)
        size += values[row].null ? 0 : aligned(values[row].len);
    return size;
}

static Value *copy_column(const Value *values, size_t count, uint8_t **room)
{
    Value *copy = memcpy(take_room(room, count * sizeof *copy), values, count * sizeof *copy);
    for (Value *value = copy; value < copy + count; value++) {
        if (value->len && !value->null)
            value->data = memcpy(take_room(room, value->len), value->data, value->len);
    }
    return copy;
}

SharedDelta *shared_delta_new(const Delta *delta, atomic_size_t *total)
{
    size_t count = delta->count, width = delta->width;
    size_t size = aligned(sizeof(SharedDelta)) + aligned(count * sizeof(int64_t)) +
                  aligned(width * sizeof(Value *)) + width * count * sizeof(Value);
    for (size_t i = 0; i < width; i++)
        size += bytes_of_column(delta->columns[i], count);

    uint8_t *room = mem_alloc(size);
    SharedDelta *shared = take_room(&room, sizeof *shared);
    *shared = (SharedDelta){ .delta = *delta, .size = size, .total = total, .references = 1 };
    shared->delta.weights = take_room(&room, count * sizeof(int64_t));
    memcpy(shared->delta.weights, delta->weights, count * sizeof(int64_t));
    shared->delta.columns = take_room(&room, width * sizeof(Value *));
    for (size_t i = 0; i < width; i++)
        shared->delta.columns[i] = copy_column(delta->columns[i], count, &room);
    *total += size;
    return shared;
}

SharedDelta *shared_delta_retain(SharedDelta *shared)
{
    shared->references++;
    return shared;
}

void shared_delta_release(SharedDelta *shared)
{
    if (--shared->references > 0)
        return;
    *shared->total -= shared->size;
    free(shared);
}
