/* Brings work to shards: wakes them, and takes rows to their inboxes in parcels. */
#include "executor_internal.h"
#include "freshet/base/memory.h"

void shard_wake(Shard *shard)
{
    if (!shard->is_awake && !shard->executor->is_stopped)
        pool_task_wake(&shard->task);
    shard->is_awake = true;
}

void shard_add_job(Shard *shard, ShardJob job)
{
    shard->executor->job_count += !(shard->jobs & job);
    shard->jobs |= job;
    shard_wake(shard);
}

/* A shard that is awake may be deep in long work, so a sleeping one is better. */
void executor_wake(Executor *executor)
{
    for (size_t i = 0; i < executor->options.shard_count; i++) {
        if (!executor->shards[i].is_awake) {
            shard_wake(&executor->shards[i]);
            return;
        }
    }
}

size_t executor_queue_limit(const Executor *executor)
{
    enum { MOST_MB = 8 };
    return MIN(executor->options.shard_count + 1, MOST_MB) << 20;
}

static void append(ParcelList *list, Parcel *parcel)
{
    parcel->next = NULL;
    *(list->first ? &list->last->next : &list->first) = parcel;
    list->last = parcel;
    list->size += parcel->size;
}

static bool has_all_rows(const Parcel *parcel)
{
    return parcel->count == parcel->rows->delta.count;
}

/* Copies `model`, with room for the indexes of its rows. */
static Parcel *add_parcel(ParcelList *parcels, Parcel model)
{
    size_t index_count = has_all_rows(&model) ? 0 : model.count;
    Parcel *parcel = mem_alloc(sizeof *parcel + index_count * sizeof *parcel->indexes);
    *parcel = model;
    parcel->indexes = (uint32_t *)(parcel + 1);
    parcel->size = shared_delta_retain(model.rows)->size * model.count / model.rows->delta.count;
    if (parcel->origin)
        parcel->origin->parcel_count++;
    append(parcels, parcel);
    return parcel;
}

static void route_by_key(Shard *sender, const ShardRoute *route, Parcel model, ParcelList *parcels)
{
    const Executor *executor = sender->executor;
    const Delta *delta = &model.rows->delta;
    size_t shard_count = executor->options.shard_count;
    Arena arena = { 0 };
    const uint8_t *shards = route_rows(route, delta, shard_count, executor->options.spec->def.zone,
                                       &sender->work.watch, &arena);
    uint32_t counts[MAX_SHARDS] = { 0 }, *next[MAX_SHARDS] = { 0 };
    for (size_t row = 0; row < delta->count; row++)
        counts[shards[row]]++;
    for (model.shard = 0; model.shard < shard_count; model.shard++) {
        if ((model.count = counts[model.shard]))
            next[model.shard] = add_parcel(parcels, model)->indexes;
    }
    for (uint32_t row = 0; counts[shards[0]] < delta->count && row < delta->count; row++)
        *next[shards[row]]++ = row;
    arena_free(&arena);
}

void parcels_route(Shard *sender, size_t exchange, SharedDelta *rows, QueuedDelta *origin,
                   ParcelList *parcels)
{
    const Executor *executor = sender->executor;
    const ShardRoute *route = &executor->options.placement->exchanges[exchange].route;
    Parcel model = {
        .rows = rows, .origin = origin, .exchange = exchange, .count = rows->delta.count
    };
    if (route->kind == ROUTE_BY_KEY) {
        route_by_key(sender, route, model, parcels);
        return;
    }
    size_t count = route->kind == ROUTE_TO_ALL ? executor->options.shard_count : 1;
    for (; model.shard < count; model.shard++)
        add_parcel(parcels, model);
}

static void note_inbox_changed(Executor *executor)
{
    if (executor->waiting_count)
        pthread_cond_broadcast(&executor->inbox_changed);
}

void parcels_deliver(Executor *executor, ParcelList *parcels)
{
    for (Parcel *parcel = parcels->first, *next; parcel; parcel = next) {
        next = parcel->next;
        Shard *shard = &executor->shards[parcel->shard];
        append(&shard->inboxes[parcel->exchange], parcel);
        executor->parcel_count++;
        shard->needs_flush = executor->has_unflushed_rows = true;
        shard_wake(shard);
    }
    *parcels = (ParcelList){ 0 };
    note_inbox_changed(executor);
}

Parcel *parcels_take(Shard *shard, size_t last_exchange)
{
    enum { MOST_BYTES = 1 << 20 };
    size_t exchange_count = shard->executor->options.placement->exchange_count;
    for (size_t i = 0; i < exchange_count && i <= last_exchange; i++) {
        ParcelList *inbox = &shard->inboxes[i];
        Parcel *first = inbox->first, *last = first;
        if (!first)
            continue;
        size_t count = first->count, size = first->size;
        while (last->next && count + last->next->count <= DELTA_ROWS + DELTA_ROWS / 4 &&
               size < MOST_BYTES) {
            last = last->next;
            count += last->count;
            size += last->size;
        }
        inbox->first = last->next;
        inbox->size -= size;
        last->next = NULL;
        note_inbox_changed(shard->executor);
        return first;
    }
    return NULL;
}

static void append_rows(Delta *to, const Parcel *parcel)
{
    const Delta *from = &parcel->rows->delta;
    bool is_whole = has_all_rows(parcel);
    for (size_t i = 0; i < parcel->count; i++)
        to->weights[to->count + i] = from->weights[is_whole ? i : parcel->indexes[i]];
    for (size_t column = 0; column < to->width; column++) {
        const Value *values = from->columns[column];
        Value *out = to->columns[column] + to->count;
        for (size_t i = 0; i < parcel->count; i++)
            out[i] = values[is_whole ? i : parcel->indexes[i]];
    }
    to->count += parcel->count;
}

Delta parcels_gather(const Parcel *parcels, Arena *arena)
{
    if (!parcels->next && has_all_rows(parcels))
        return parcels->rows->delta;
    size_t count = 0;
    for (const Parcel *parcel = parcels; parcel; parcel = parcel->next)
        count += parcel->count;
    Delta gathered = delta_new(arena, parcels->rows->delta.width, count);
    for (const Parcel *parcel = parcels; parcel; parcel = parcel->next)
        append_rows(&gathered, parcel);
    return gathered;
}

static void finish_delta(Executor *executor, QueuedDelta *delta)
{
    size_t half = executor_queue_limit(executor) / 2, size = delta->rows->size;
    if (executor->queued_bytes >= half && executor->queued_bytes - size < half)
        wakeup_signal(executor->options.runtime->wakeup);
    executor->queued_bytes -= size;
    executor->dispatched_bytes -= size;
    executor->queued_rows -= delta->rows->delta.count;
    executor->finished_rows += delta->rows->delta.count;
    executor->finished_count++;
    shared_delta_release(delta->rows);
    free(delta);
}

void parcels_finish(Executor *executor, Parcel *parcels)
{
    for (Parcel *parcel = parcels, *next; parcel; parcel = next) {
        next = parcel->next;
        executor->parcel_count--;
        if (parcel->origin && --parcel->origin->parcel_count == 0)
            finish_delta(executor, parcel->origin);
        shared_delta_release(parcel->rows);
        free(parcel);
    }
}
