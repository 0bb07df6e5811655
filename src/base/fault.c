/* Implements the crash points and the clock skew that tests set through the environment. */
#include "freshet/base/fault.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void crash_if_chosen(long point)
{
    const char *chosen = getenv("FRESHET_CRASH_AT");
    if (chosen && *chosen && strtol(chosen, NULL, 10) == point)
        kill(getpid(), SIGKILL);
}

void fault_before(DurableStep step)
{
    crash_if_chosen(2L * step);
}

void fault_after(DurableStep step)
{
    crash_if_chosen(2L * step + 1);
}

int64_t fault_clock_skew_ms(void)
{
    const char *path = getenv("FRESHET_CLOCK_SKEW");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return 0;
    char text[24] = "";
    ssize_t len = read(fd, text, sizeof text - 1);
    close(fd);
    return len > 0 ? strtoll(text, NULL, 10) : 0;
}

void fault_stall(void)
{
    const char *path = getenv("FRESHET_STALL");
    while (path && access(path, F_OK) == 0)
        usleep(10000);
}
