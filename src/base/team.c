/* Members draw the next index until there is none, so unequal tasks even out. */
#include "freshet/base/team.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "freshet/base/bytes.h"
#include "freshet/base/memory.h"
#include "freshet/base/queue.h"

struct Team {
    pthread_t *helpers;
    size_t helper_count;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t begun, ended;
    TeamTask *task;
    void *context;
    size_t count, drawn, done;
    bool stopping;
};

/* The mutex is held, but for the tasks themselves. */
static void draw_tasks(Team *team)
{
    while (team->drawn < team->count) {
        size_t index = team->drawn++;
        pthread_mutex_unlock(&team->mutex);
        team->task(team->context, index);
        pthread_mutex_lock(&team->mutex);
        if (++team->done == team->count)
            pthread_cond_signal(&team->ended);
    }
}

static void *help(void *context)
{
    Team *team = context;
    pthread_mutex_lock(&team->mutex);
    for (draw_tasks(team); !team->stopping; draw_tasks(team))
        pthread_cond_wait(&team->begun, &team->mutex);
    pthread_mutex_unlock(&team->mutex);
    return NULL;
}

Team *team_new(size_t most)
{
    cpu_set_t cores;
    size_t size = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    Team *team = MEM_NEW(Team, 1);
    pthread_mutex_init(&team->mutex, NULL);
    pthread_cond_init(&team->begun, NULL);
    pthread_cond_init(&team->ended, NULL);
    team->helpers = MEM_NEW(pthread_t, size);
    while (team->helper_count + 1 < MIN(size, most))
        team->helpers[team->helper_count++] = thread_start("team", help, team);
    return team;
}

void team_free(Team *team)
{
    pthread_mutex_lock(&team->mutex);
    team->stopping = true;
    pthread_cond_broadcast(&team->begun);
    pthread_mutex_unlock(&team->mutex);
    for (size_t i = 0; i < team->helper_count; i++)
        pthread_join(team->helpers[i], NULL);
    pthread_cond_destroy(&team->begun);
    pthread_cond_destroy(&team->ended);
    pthread_mutex_destroy(&team->mutex);
    free(team->helpers);
    free(team);
}

void team_run(Team *team, size_t count, TeamTask *task, void *context)
{
    pthread_mutex_lock(&team->mutex);
    team->task = task;
    team->context = context;
    team->count = count;
    team->drawn = team->done = 0;
    pthread_cond_broadcast(&team->begun);
    draw_tasks(team);
    while (team->done < count)
        pthread_cond_wait(&team->ended, &team->mutex);
    pthread_mutex_unlock(&team->mutex);
}
