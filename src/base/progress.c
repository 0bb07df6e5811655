/*
 * Draws the progress bar by rewriting one line. A log line overwrites the bar, which then reappears
 * below it.
 */
#include "freshet/base/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "freshet/base/buf.h"
#include "freshet/base/clock.h"

enum { REDRAW_MS = 250, BAR_WIDTH = 24 };

void progress_update(Progress *progress, double fraction, uint64_t events)
{
    int64_t now_ms = clock_steady_ms();
    if (progress->started_ms == 0)
        progress->started_ms = progress->drawn_ms = now_ms;
    if (now_ms - progress->drawn_ms < REDRAW_MS)
        return;
    progress->drawn_ms = now_ms;
    progress->visible = isatty(STDERR_FILENO);
    if (!progress->visible)
        return;

    Buf line = { 0 };
    buf_printf(&line, "\r\033[K%s ", progress->label);
    if (fraction >= 0) {
        buf_put_byte(&line, '[');
        for (int i = 0; i < BAR_WIDTH; i++)
            buf_put_byte(&line, i + 1 <= fraction * BAR_WIDTH ? '#' : '.');
        buf_printf(&line, "] %3.0f%% ", fraction * 100);
    }
    double seconds = (double)(now_ms - progress->started_ms) / 1000;
    buf_printf(&line, "%llu events, %.0f/s", (unsigned long long)events, (double)events / seconds);
    fputs(buf_str(&line), stderr);
    buf_free(&line);
}

void progress_clear(Progress *progress)
{
    if (progress->visible)
        fputs("\r\033[K", stderr);
    *progress = (Progress){ .label = progress->label };
}
