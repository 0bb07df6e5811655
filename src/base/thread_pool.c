/*
 * Implements the thread pool. One mutex guards all of it. The tasks that wait for a slot are in a
 * binary heap, by the time that they have had. A monitor thread takes the slots of tasks that
 * neither return nor yield; it sleeps while no task waits.
 */
#include "freshet/base/thread_pool.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

enum {
    SLICE_MS = 4,
    YIELD_MS = 2 * SLICE_MS, /* a task that can return has done so by then */
    OVERDUE_MS = 20,
    MONITOR_INTERVAL_MS = 10,
};

typedef struct PoolThread {
    ThreadPool *pool;
    Background thread;
    pthread_cond_t assigned;
    PoolTask *task; /* NULL while it is idle */
} PoolThread;

struct ThreadPool {
    size_t slot_count;
    PoolTask driver;
    bool has_entered; /* the driver has */

    /* The running thread_pool_run. */
    PoolTask *runners; /* the tasks that take its parts; one for each slot */
    PoolPart *part;
    void *part_context;
    size_t part_count;
    atomic_size_t next_part;

    pthread_mutex_t mutex; /* guards the rest */
    PoolTask **running;    /* the tasks that have a slot */
    size_t running_count;
    PoolTask **queue;
    size_t queue_count, queue_capacity;
    int64_t least_share_ns; /* of the tasks that have lately been given a slot */
    PoolThread **threads;
    size_t thread_count;
    PoolThread **idle; /* the last was busy most recently, so its caches are the warmest */
    size_t idle_count;
    Background monitor;
    bool is_monitoring;
    bool is_closing;
};

static bool goes_before(const PoolTask *a, const PoolTask *b)
{
    return a->is_urgent != b->is_urgent ? a->is_urgent : a->share_ns < b->share_ns;
}

static void put_at(ThreadPool *pool, size_t place, PoolTask *task)
{
    pool->queue[place] = task;
    task->place = place;
}

/* Fills the heap's vacant place, by moving it up or down to where the task belongs. */
static void fill_vacancy(ThreadPool *pool, size_t place, PoolTask *task)
{
    PoolTask **queue = pool->queue;
    for (; place && goes_before(task, queue[(place - 1) / 2]); place = (place - 1) / 2)
        put_at(pool, place, queue[(place - 1) / 2]);
    for (size_t child; (child = 2 * place + 1) < pool->queue_count; place = child) {
        child += child + 1 < pool->queue_count && goes_before(queue[child + 1], queue[child]);
        if (!goes_before(queue[child], task))
            break;
        put_at(pool, place, queue[child]);
    }
    put_at(pool, place, task);
}

static void enqueue(PoolTask *task, PoolTaskState state)
{
    ThreadPool *pool = task->pool;
    if (pool->queue_count == pool->queue_capacity) {
        pool->queue_capacity = 2 * pool->queue_capacity + 1;
        pool->queue = mem_realloc(pool->queue, pool->queue_capacity * sizeof *pool->queue);
    }
    /* Time that a task did not want earns it no more than one slice. */
    task->share_ns = MAX(task->share_ns, pool->least_share_ns - SLICE_MS * NS_PER_MS);
    task->state = state;
    fill_vacancy(pool, pool->queue_count++, task);
}

static void dequeue(const PoolTask *task)
{
    ThreadPool *pool = task->pool;
    PoolTask *last = pool->queue[--pool->queue_count];
    if (last != task)
        fill_vacancy(pool, task->place, last);
}

static void take_slot_from(PoolTask *task)
{
    if (task->has_slot)
        ARRAY_REMOVE(task->pool->running, task->pool->running_count, task);
    task->has_slot = false;
}

static void run_tasks(void *context);
static void monitor_slots(void *context);

static void assign_thread(ThreadPool *pool, PoolTask *task)
{
    if (pool->idle_count) {
        PoolThread *thread = pool->idle[--pool->idle_count];
        thread->task = task;
        pthread_cond_signal(&thread->assigned);
        return;
    }
    PoolThread *thread = *MEM_PUSH(pool->threads, pool->thread_count) = MEM_NEW(PoolThread, 1);
    pool->idle = mem_realloc(pool->idle, pool->thread_count * sizeof *pool->idle);
    thread->pool = pool;
    thread->task = task;
    pthread_cond_init(&thread->assigned, NULL);
    background_init(&thread->thread);
    background_start(&thread->thread, "pool", run_tasks, thread);
}

static void resume(PoolTask *task)
{
    task->state = TASK_RUNNING;
    pthread_cond_broadcast(&task->changed);
}

/* Gives the free slots to the first tasks of the queue. */
static void schedule(ThreadPool *pool)
{
    while (pool->queue_count && pool->running_count < pool->slot_count) {
        PoolTask *task = pool->running[pool->running_count++] = pool->queue[0];
        dequeue(task);
        task->has_slot = true;
        if (!task->is_urgent)
            pool->least_share_ns = MAX(pool->least_share_ns, task->share_ns);
        if (task->state == TASK_QUEUED)
            assign_thread(pool, task);
        resume(task);
    }
    if (pool->queue_count == 0 || pool->is_monitoring)
        return;
    pool->is_monitoring = true;
    if (pool->monitor.started)
        wakeup_signal(&pool->monitor.wakeup);
    else
        background_start(&pool->monitor, "pool-monitor", monitor_slots, pool);
}

static void monitor_slots(void *context)
{
    ThreadPool *pool = context;
    int64_t next_ms;
    do {
        pthread_mutex_lock(&pool->mutex);
        int64_t now_ns = clock_steady_ns();
        for (size_t i = pool->running_count; pool->queue_count && i-- > 0;) {
            int64_t since_ns = pool->running[i]->since_ns;
            if (since_ns && now_ns - since_ns > OVERDUE_MS * NS_PER_MS)
                take_slot_from(pool->running[i]);
        }
        schedule(pool);
        pool->is_monitoring = pool->queue_count > 0;
        next_ms = pool->is_monitoring ? now_ns / NS_PER_MS + MONITOR_INTERVAL_MS : NEVER_MS;
        pthread_mutex_unlock(&pool->mutex);
    } while (background_wait(&pool->monitor, next_ms));
}

static void begin_slice(PoolTask *task)
{
    task->thread_cpu_ns = clock_thread_cpu_ns();
    task->since_ns = clock_steady_ns();
}

/* Counts the time of the slice, gives up the slot, and returns with the mutex locked. */
static void end_slice_and_lock(PoolTask *task)
{
    int64_t elapsed_ns = clock_steady_ns() - task->since_ns;
    task->since_ns = 0;
    task->run_ns += elapsed_ns;
    task->cpu_ns += clock_thread_cpu_ns() - task->thread_cpu_ns;
    pthread_mutex_lock(&task->pool->mutex);
    task->share_ns += elapsed_ns;
    take_slot_from(task);
}

static void wait_for_slot_and_unlock(PoolTask *task)
{
    ThreadPool *pool = task->pool;
    if (!task->is_stopping)
        enqueue(task, TASK_SUSPENDED);
    schedule(pool);
    while (task->state == TASK_SUSPENDED)
        pthread_cond_wait(&task->changed, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
    begin_slice(task);
}

/* The thread is idle before the next task is chosen, so that it takes that task itself. */
static void run_assigned_task(PoolThread *self)
{
    ThreadPool *pool = self->pool;
    PoolTask *task = self->task;
    task->is_woken = false;
    pthread_mutex_unlock(&pool->mutex);
    begin_slice(task);
    bool has_more = task->function(task);
    end_slice_and_lock(task);

    task->state = TASK_IDLE;
    if ((has_more || task->is_woken) && !task->is_stopping)
        enqueue(task, TASK_QUEUED);
    pthread_cond_broadcast(&task->changed);
    self->task = NULL;
    pool->idle[pool->idle_count++] = self;
    schedule(pool);
}

static void run_tasks(void *context)
{
    PoolThread *self = context;
    ThreadPool *pool = self->pool;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->is_closing) {
        if (self->task)
            run_assigned_task(self);
        else
            pthread_cond_wait(&self->assigned, &pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
}

void pool_task_init(PoolTask *task, ThreadPool *pool, PoolTaskFunction *function)
{
    *task = (PoolTask){ .pool = pool, .function = function };
    pthread_cond_init(&task->changed, NULL);
}

static void wake(PoolTask *task)
{
    task->is_woken = true;
    if (task->state == TASK_IDLE && !task->is_stopping)
        enqueue(task, TASK_QUEUED);
}

void pool_task_wake(PoolTask *task)
{
    ThreadPool *pool = task->pool;
    pthread_mutex_lock(&pool->mutex);
    wake(task);
    schedule(pool);
    pthread_mutex_unlock(&pool->mutex);
}

/* Makes the task idle. The mutex is locked. */
static void withdraw(PoolTask *task)
{
    task->is_stopping = true;
    if (task->state == TASK_QUEUED || task->state == TASK_SUSPENDED)
        dequeue(task);
    if (task->state == TASK_QUEUED)
        task->state = TASK_IDLE;
    else if (task->state == TASK_SUSPENDED)
        resume(task);
    while (task->state != TASK_IDLE)
        pthread_cond_wait(&task->changed, &task->pool->mutex);
}

void pool_task_stop(PoolTask *task)
{
    pthread_mutex_lock(&task->pool->mutex);
    withdraw(task);
    pthread_mutex_unlock(&task->pool->mutex);
    pthread_cond_destroy(&task->changed);
}

int64_t pool_task_cpu_ns(const PoolTask *task)
{
    return task->cpu_ns;
}

static int64_t slice_ns(const PoolTask *task)
{
    int64_t since_ns = task->since_ns;
    return since_ns ? clock_steady_ns() - since_ns : 0;
}

int64_t pool_task_run_ns(const PoolTask *task)
{
    int64_t earlier_ns = task->run_ns;
    return earlier_ns + slice_ns(task);
}

bool pool_task_should_return(const PoolTask *task)
{
    return slice_ns(task) >= SLICE_MS * NS_PER_MS;
}

void pool_task_yield(PoolTask *task)
{
    if (slice_ns(task) < YIELD_MS * NS_PER_MS)
        return;
    end_slice_and_lock(task);
    wait_for_slot_and_unlock(task);
}

void pool_task_begin_wait(PoolTask *task)
{
    end_slice_and_lock(task);
    schedule(task->pool);
    pthread_mutex_unlock(&task->pool->mutex);
}

void pool_task_end_wait(PoolTask *task)
{
    pthread_mutex_lock(&task->pool->mutex);
    wait_for_slot_and_unlock(task);
}

void thread_pool_enter(ThreadPool *pool)
{
    pool->has_entered = true;
    pool_task_end_wait(&pool->driver);
}

void thread_pool_leave(ThreadPool *pool)
{
    pool_task_begin_wait(&pool->driver);
    pool->has_entered = false;
}

void thread_pool_wait(ThreadPool *pool, Wakeup *wakeup, int64_t deadline_ms)
{
    if (pool->has_entered)
        pool_task_begin_wait(&pool->driver);
    wakeup_wait(wakeup, deadline_ms);
    if (pool->has_entered)
        pool_task_end_wait(&pool->driver);
}

static bool run_parts(PoolTask *task)
{
    ThreadPool *pool = task->pool;
    for (size_t index; (index = pool->next_part++) < pool->part_count;)
        pool->part(pool->part_context, index);
    return false;
}

/*
 * A driver that has a slot hands it to a runner, and waits. Its thread then does only the work that
 * no other can do, so that thread's CPU time is the measure of that work.
 */
void thread_pool_run(ThreadPool *pool, size_t count, PoolPart *part, void *context)
{
    size_t width = MIN(count, pool->slot_count);
    pool->part = part;
    pool->part_context = context;
    pool->part_count = count;
    pool->next_part = 0;
    if (width <= 1) {
        run_parts(&pool->driver);
        return;
    }

    size_t runner_count = width - !pool->has_entered;
    if (pool->has_entered)
        end_slice_and_lock(&pool->driver);
    else
        pthread_mutex_lock(&pool->mutex);
    for (size_t i = 0; i < runner_count; i++) {
        pool->runners[i].is_stopping = false;
        wake(&pool->runners[i]);
    }
    schedule(pool);
    if (pool->has_entered) {
        PoolTask *first = &pool->runners[0];
        while (first->state != TASK_IDLE)
            pthread_cond_wait(&first->changed, &pool->mutex);
    } else {
        pthread_mutex_unlock(&pool->mutex);
        run_parts(&pool->driver);
        pthread_mutex_lock(&pool->mutex);
    }
    for (size_t i = runner_count; i-- > 0;)
        withdraw(&pool->runners[i]);
    if (pool->has_entered)
        wait_for_slot_and_unlock(&pool->driver);
    else
        pthread_mutex_unlock(&pool->mutex);
}

ThreadPool *thread_pool_new(size_t slot_count)
{
    ThreadPool *pool = MEM_NEW(ThreadPool, 1);
    pool->slot_count = slot_count;
    pool->running = MEM_NEW(PoolTask *, slot_count);
    pool->runners = MEM_NEW(PoolTask, slot_count);
    for (size_t i = 0; i < slot_count; i++) {
        pool_task_init(&pool->runners[i], pool, run_parts);
        pool->runners[i].is_urgent = true;
    }
    pool_task_init(&pool->driver, pool, NULL);
    pool->driver.is_urgent = true;
    pthread_mutex_init(&pool->mutex, NULL);
    background_init(&pool->monitor);
    return pool;
}

void thread_pool_free(ThreadPool *pool)
{
    background_destroy(&pool->monitor);
    pthread_mutex_lock(&pool->mutex);
    pool->is_closing = true;
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_cond_signal(&pool->threads[i]->assigned);
    pthread_mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->thread_count; i++) {
        background_destroy(&pool->threads[i]->thread);
        pthread_cond_destroy(&pool->threads[i]->assigned);
        free(pool->threads[i]);
    }
    for (size_t i = 0; i < pool->slot_count; i++)
        pool_task_stop(&pool->runners[i]);
    pthread_cond_destroy(&pool->driver.changed);
    pthread_mutex_destroy(&pool->mutex);
    free(pool->runners);
    free(pool->running);
    free(pool->queue);
    free(pool->threads);
    free(pool->idle);
    free(pool);
}

size_t thread_pool_size(const ThreadPool *pool)
{
    return pool->slot_count;
}
