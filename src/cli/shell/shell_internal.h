/* Declares what the files of `freshet sql` share. */
#pragma once

#include "cli/client.h"
#include "cli/output/grid.h"
#include "cli/output/print.h"
#include "freshet/catalog/document.h"
#include "script.h"

typedef struct Shell {
    Client *client;
    json_t *settings;
    OutputFormat format;
    bool expanded;
    bool timing;
    bool quit;
} Shell;

/*
 * In shell.c: runs the script's items, and then its unterminated rest if `to_the_end`. Stops at the
 * first error, or at \q.
 */
bool shell_run_script(Shell *shell, const Document *document, Script *script, bool to_the_end,
                      Error *err);

/* In result_printer.c: prints all the rows of a grid as a table or as CSV. */
void shell_print(const Shell *shell, TextGrid *grid);

/* In backslash.c: runs a backslash command. `line` begins with the backslash. */
bool shell_command(Shell *shell, const char *line, Error *err);

/* In prompt.c: reads from the terminal until \q or the end of input. */
void shell_prompt(Shell *shell);
