/*
 * Keeps the memory of the root and its parts under one budget.
 *
 * Eviction uses the second-chance algorithm: the oldest chunk of one heap is freed, and its
 * recently used entries move to the heap's newest chunk. The map chosen is the one with the
 * greatest score, which is its size times the age of its oldest chunk. That way, a large mirror
 * that passes through memory does not push out the small totals that every event needs.
 *
 * A store's score is that of its largest map, and the stores whose score is near the best are the
 * victims. A thread evicts only from the store that it is maintaining, so it never does the disk
 * writes of another. The cleaner's thread evicts from the victims that nobody holds.
 *
 *   above memory_limit    The victims evict.
 *   above memory_high     They are not keeping up, so every large store evicts as much as it grows.
 *                         A part waits for that if the disk is stalled.
 *   above memory_ceiling  A store that has grown noticeably, and cannot evict, waits.
 *
 * A store cannot evict while it is in a checkpoint, because the live database must not receive
 * changes that are newer than the checkpoint.
 */
#include "freshet/base/clock.h"
#include "store_internal.h"

enum {
    VICTIM_FACTOR = 2, /* a victim's score is at least the best divided by this */
    SAMPLE_MAX = 64,
    SAMPLE_PER_CLASS = 16,
    WAIT_POLL_MS = 2,
};

static double score(const StoreShared *shared, size_t size, uint64_t created)
{
    return (double)size * (double)(shared->now - created + 1);
}

static double store_score(const Store *store)
{
    return score(store->shared, store->largest_size, store->largest_created);
}

typedef struct Sample {
    Store *stores[SAMPLE_MAX];
    size_t count;
    double best_score;
} Sample;

/*
 * Takes some of the largest stores. Each goes to the back of its size class, so that the others get
 * their turn. The caller has the shared mutex.
 */
static void take_sample(StoreShared *shared, Sample *sample)
{
    sample->count = 0;
    sample->best_score = 0;
    for (StoreList *list = &shared->by_size[SIZE_CLASSES - 1]; list > shared->by_size; list--) {
        const Store *last = TAILQ_LAST(list, StoreList);
        size_t end = MIN(sample->count + SAMPLE_PER_CLASS, SAMPLE_MAX);
        for (Store *store = NULL; store != last && sample->count < end;) {
            store = sample->stores[sample->count++] = TAILQ_FIRST(list);
            TAILQ_REMOVE(list, store, size_link);
            TAILQ_INSERT_TAIL(list, store, size_link);
            double own = store_score(store);
            sample->best_score = MAX(sample->best_score, own);
        }
    }
}

static bool is_near_best(const Store *store, const Sample *sample)
{
    return store_score(store) * VICTIM_FACTOR >= sample->best_score;
}

static bool is_victim(const Store *store)
{
    Sample sample;
    pthread_mutex_lock(&store->shared->mutex);
    take_sample(store->shared, &sample);
    pthread_mutex_unlock(&store->shared->mutex);
    return is_near_best(store, &sample);
}

static Map *next_to_evict(const Store *store)
{
    Map *victim = NULL;
    double best_score = 0;
    for (size_t i = 0; i < store->names.count; i++) {
        Map *map = store->names.maps[i];
        const MapContents *range = map->memory ? body_oldest(&map->body) : NULL;
        double own = range ? score(store->shared, map->memory, range->heap.oldest->created) : 0;
        if (own > best_score) {
            best_score = own;
            victim = map;
        }
    }
    return victim;
}

/*
 * Frees one chunk, or takes a step towards that, and adds the bytes that this has moved to
 * `*moved`. Returns false if the store has no chunk, or the disk is stalled.
 */
static bool evict_some(Store *store, size_t *moved)
{
    StoreShared *shared = store->shared;
    Map *map = next_to_evict(store);
    if (!map || disk_is_stalled(shared->disk))
        return false;
    MapContents *range = body_oldest(&map->body);

    /* If every entry was used recently, moving them all would cause one long pause. */
    Eviction eviction = *moved > shared->memory_limit / 8 ? EVICT_ALL : EVICT_UNUSED;
    if (range->heap.used - range->heap.live > range->heap.live / 2)
        eviction = EVICT_NONE;
    range->heap.now = shared->now;
    size_t bytes = store_works_in_steps(store) ? contents_evict_step(range, eviction)
                                               : contents_free_oldest_chunk(range, eviction);
    *moved += eviction == EVICT_NONE ? 0 : bytes;

    size_t before = store->memory, growth = store->growth;
    store->epoch++;
    account_touch(map);
    account_update(store, true);
    store->growth = growth;
    store->debt -= MIN(store->debt, before - MIN(before, store->memory));
    preload_request(store);
    return true;
}

/* Whether the store must make room for its own growth, even if it is no victim. */
static bool is_outgrowing(const Store *store)
{
    const StoreShared *shared = store->shared;
    return store->debt && store->memory > shared->noticeable &&
           shared->memory_used > shared->memory_high;
}

/*
 * Evicts once, and then until the debt is paid. A store that works in steps stops when it has
 * examined twice the bytes that it has just `written`, unless memory is at the ceiling.
 */
static void evict(Store *store, size_t written)
{
    StoreShared *shared = store->shared;
    size_t steps = store_works_in_steps(store) ? 1 + 2 * written / EVICTION_STEP : SIZE_MAX;
    size_t moved = 0;
    bool has_evicted;
    store->is_asked = false;
    do {
        has_evicted = (is_outgrowing(store) || is_victim(store)) && evict_some(store, &moved);
        steps -= steps > 0;
    } while (has_evicted && store->debt && budget_is_exceeded(shared) && !store->is_cancelled &&
             (steps || (written && shared->memory_used > shared->memory_ceiling)));

    if (!budget_is_exceeded(shared))
        return;
    cleaner_wake(shared);
    if (has_evicted && store_works_in_steps(store)) {
        store->is_asked = true;
        store_wake_root(shared);
    }
}

static bool is_full(const Store *store)
{
    const StoreShared *shared = store->shared;
    size_t used = shared->memory_used;
    if (used <= shared->memory_high || store->is_cancelled)
        return false;
    /* Until the root is listed, a checkpoint needs its thread, which may be waiting for a part. */
    if (checkpoint_holds(store) && !store_is_root(store) && shared->root->is_listing)
        return false;
    if (checkpoint_holds(store))
        return used > shared->memory_ceiling &&
               store->memory > store->frozen_memory + shared->noticeable;
    return (used > shared->memory_ceiling || !store_is_root(store)) &&
           store->debt > shared->noticeable && disk_is_stalled(shared->disk);
}

bool store_is_full(Store *root)
{
    if (!is_full(root))
        return false;
    checkpoint_hurry(root->shared);
    if (!atomic_exchange(&root->is_asked, true))
        cleaner_wake(root->shared);
    return true;
}

/* A root that works in steps should heed store_is_full. It waits only if it goes on growing. */
static bool must_wait(Store *store, size_t growth)
{
    bool was_full = store->was_full;
    store->was_full = is_full(store);
    store->full_growth = was_full ? store->full_growth + growth : 0;
    return store->was_full &&
           (!store_works_in_steps(store) || store->full_growth > store->shared->noticeable);
}

/* The root's thread may need the part's lock, and a checkpoint may need that thread. */
static void sleep_unlocked(Store *store)
{
    if (!store_is_root(store))
        pthread_mutex_unlock(&store->lock);
    clock_sleep_ms(WAIT_POLL_MS);
    if (!store_is_root(store))
        pthread_mutex_lock(&store->lock);
}

static void make_room(Store *store, size_t growth, size_t written)
{
    store->debt += growth;
    for (;;) {
        if (!store->frozen_in && (store->debt || store->is_asked))
            evict(store, written);
        else if (growth)
            cleaner_wake(store->shared);
        if (!must_wait(store, growth))
            return;
        while (is_full(store)) {
            checkpoint_hurry(store->shared);
            sleep_unlocked(store);
            checkpoint_advance(store);
        }
        checkpoint_advance(store);
        if (store->is_cancelled || !budget_is_exceeded(store->shared))
            return;
    }
}

bool budget_evict_idle_part(StoreShared *shared)
{
    Sample sample;
    Store *part = NULL;
    pthread_mutex_lock(&shared->mutex);
    take_sample(shared, &sample);
    for (size_t i = 0; i < sample.count; i++) {
        Store *store = sample.stores[i];
        if (!is_near_best(store, &sample) || store->is_cancelled)
            continue;
        if (part || store_is_root(store) || pthread_mutex_trylock(&store->lock) != 0)
            store->is_asked = true;
        else if (store->pins || checkpoint_holds(store))
            pthread_mutex_unlock(&store->lock);
        else
            part = store;
    }
    pthread_mutex_unlock(&shared->mutex);
    if (!part)
        return false;
    checkpoint_advance(part);
    bool has_evicted = evict_some(part, &(size_t){ 0 });
    pthread_mutex_unlock(&part->lock);
    return has_evicted;
}

void store_pin(Store *store)
{
    store->pins++;
}

void store_unpin(Store *store)
{
    store->pins--;
}

bool store_maintain(Store *store, bool idle)
{
    if (store->pins)
        return false;
    store->epoch++;
    size_t written = store->written;
    atomic_store_explicit(&store->written, 0, memory_order_relaxed);
    checkpoint_advance(store);
    account_update(store, !store->frozen_in && !store->is_cancelled);
    size_t growth = store->growth;
    store->growth = 0;
    if (budget_is_exceeded(store->shared) && !store->is_cancelled) {
        make_room(store, growth, written);
    } else {
        store->debt = 0;
        store->was_full = false;
        atomic_store_explicit(&store->is_asked, false, memory_order_relaxed);
    }
    return idle && store_is_root(store) && preload_step(store->shared);
}
