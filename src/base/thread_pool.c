/*
 * Each member has a run of the indexes, so that a task meets the same core and its cache time after
 * time. One that has finished takes from the far end of the longest run, so unequal tasks even out.
 */
#include "freshet/base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "freshet/base/bytes.h"
#include "freshet/base/memory.h"
#include "freshet/base/queue.h"

typedef struct TeamMember {
    ThreadPool *team;
    pthread_t thread;
    size_t next, end; /* its run; guarded by the mutex */
} TeamMember;

struct ThreadPool {
    TeamMember *members; /* the first is the caller of thread_pool_run */
    size_t size;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t begun, ended;
    ThreadPoolTask *task;
    void *context;
    size_t count, done;
    bool stopping;
};

static bool draw(TeamMember *self, size_t *index)
{
    if (self->next < self->end) {
        *index = self->next++;
        return true;
    }
    TeamMember *members = self->team->members, *busiest = self;
    for (TeamMember *other = members; other < members + self->team->size; other++) {
        if (other->end - other->next > busiest->end - busiest->next)
            busiest = other;
    }
    if (busiest->next == busiest->end)
        return false;
    *index = --busiest->end;
    return true;
}

/* The mutex is held, but for the tasks themselves. */
static void draw_tasks(TeamMember *self)
{
    ThreadPool *team = self->team;
    for (size_t index; draw(self, &index);) {
        pthread_mutex_unlock(&team->mutex);
        team->task(team->context, index);
        pthread_mutex_lock(&team->mutex);
        if (++team->done == team->count)
            pthread_cond_signal(&team->ended);
    }
}

static void *help(void *context)
{
    TeamMember *self = context;
    ThreadPool *team = self->team;
    pthread_mutex_lock(&team->mutex);
    for (draw_tasks(self); !team->stopping; draw_tasks(self))
        pthread_cond_wait(&team->begun, &team->mutex);
    pthread_mutex_unlock(&team->mutex);
    return NULL;
}

ThreadPool *thread_pool_new(size_t most)
{
    cpu_set_t cores;
    size_t size = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    ThreadPool *team = MEM_NEW(ThreadPool, 1);
    pthread_mutex_init(&team->mutex, NULL);
    pthread_cond_init(&team->begun, NULL);
    pthread_cond_init(&team->ended, NULL);
    team->size = MAX(MIN(size, most), 1);
    team->members = MEM_NEW(TeamMember, team->size);
    for (size_t i = 0; i < team->size; i++) {
        TeamMember *member = &team->members[i];
        member->team = team;
        if (i > 0)
            member->thread = thread_start("team", help, member);
    }
    return team;
}

void thread_pool_free(ThreadPool *team)
{
    pthread_mutex_lock(&team->mutex);
    team->stopping = true;
    pthread_cond_broadcast(&team->begun);
    pthread_mutex_unlock(&team->mutex);
    for (size_t i = 1; i < team->size; i++)
        pthread_join(team->members[i].thread, NULL);
    pthread_cond_destroy(&team->begun);
    pthread_cond_destroy(&team->ended);
    pthread_mutex_destroy(&team->mutex);
    free(team->members);
    free(team);
}

void thread_pool_run(ThreadPool *team, size_t count, ThreadPoolTask *task, void *context)
{
    pthread_mutex_lock(&team->mutex);
    team->task = task;
    team->context = context;
    team->count = count;
    team->done = 0;
    for (size_t i = 0; i < team->size; i++) {
        team->members[i].next = count * i / team->size;
        team->members[i].end = count * (i + 1) / team->size;
    }
    pthread_cond_broadcast(&team->begun);
    draw_tasks(team->members);
    while (team->done < count)
        pthread_cond_wait(&team->ended, &team->mutex);
    pthread_mutex_unlock(&team->mutex);
}
