/* Creates and copies deltas. row.c encodes and decodes their rows. */
#include "freshet/types/delta.h"

Delta delta_new(Arena *arena, size_t width, size_t capacity)
{
    Delta delta = {
        .width = width,
        .weights = arena_alloc(arena, capacity * sizeof(int64_t)),
        .columns = arena_alloc(arena, width * sizeof(Value *)),
    };
    for (size_t i = 0; i < width; i++)
        delta.columns[i] = arena_alloc(arena, capacity * sizeof(Value));
    return delta;
}

Delta delta_select(Arena *arena, const Delta *delta, const uint32_t *rows, size_t count)
{
    Delta selected = delta_new(arena, delta->width, count);
    selected.count = count;
    for (size_t i = 0; i < count; i++)
        selected.weights[i] = delta->weights[rows[i]];
    for (size_t column = 0; column < delta->width; column++) {
        const Value *from = delta->columns[column];
        Value *to = selected.columns[column];
        for (size_t i = 0; i < count; i++)
            to[i] = from[rows[i]];
    }
    return selected;
}

void delta_append(Delta *delta, const Value *row, int64_t weight)
{
    size_t index = delta->count++;
    delta->weights[index] = weight;
    for (size_t i = 0; i < delta->width; i++)
        delta->columns[i][index] = row[i];
}

void delta_get(const Delta *delta, size_t index, Value *row)
{
    for (size_t i = 0; i < delta->width; i++)
        row[i] = delta->columns[i][index];
}
