/* Uses the present length of the run queues, since the load averages lag by a minute. */
#include "freshet/base/load.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "freshet/base/bytes.h"

enum { USUAL_THREADS_PER_CORE = 2, MAX_STRETCH = 5 };

/* /proc/loadavg has three averages, and then "RUNNABLE/ALL". Returns 0 if it cannot be read. */
static int64_t count_runnable_threads(void)
{
    char count[16] = "";
    FILE *file = fopen("/proc/loadavg", "re");
    if (!file)
        return 0;
    bool ok = fscanf(file, "%*s %*s %*s %15s", count) == 1;
    fclose(file);
    return ok ? strtoll(count, NULL, 10) : 0;
}

int64_t load_stretch_ms(int64_t limit_ms)
{
    int64_t usual = USUAL_THREADS_PER_CORE * MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    int64_t runnable = count_runnable_threads();
    return limit_ms * MIN(MAX(runnable, usual), MAX_STRETCH * usual) / usual;
}
