/*
 * Each subcommand is described by a Command. main() parses the arguments with the command's table
 * of flags, and writes --help from the same table.
 */
#pragma once

#include "freshet/sql/project.h"

typedef enum ExitStatus { STATUS_OK, STATUS_FAILED, STATUS_USAGE } ExitStatus;

typedef struct Flag {
    const char *name;  /* "config" for --config */
    char letter;       /* 'c' for -c, or 0 */
    const char *value; /* "FILE", or NULL for a flag that takes none */
    const char *help;
} Flag;

typedef struct Args Args;

typedef struct Command {
    const char *name;
    const char *operands; /* "[DEFS]", or NULL for a command that takes none */
    const char *summary;
    const Flag *flags; /* ends with a zeroed flag */
    /* main() prints `err` if the command sets it. */
    ExitStatus (*run)(const Args *args, Error *err);
} Command;

extern const Command command_check;
extern const Command command_history;
extern const Command command_init;
extern const Command command_pause;
extern const Command command_record;
extern const Command command_refresh;
extern const Command command_reload;
extern const Command command_replay;
extern const Command command_resume;
extern const Command command_run;
extern const Command command_source;
extern const Command command_sql;
extern const Command command_status;
extern const Command command_verify;
extern const Command command_wait;

/* The flag's last value, "" for one that takes none, or NULL if it was not given. */
const char *args_get(const Args *args, const char *name);

/* The value at the flag's `nth` use, from 0, or NULL. */
const char *args_get_nth(const Args *args, const char *name, size_t nth);

/* The `nth` operand, from 0, or NULL. */
const char *args_operand(const Args *args, size_t nth);

/*
 * Loads the definitions that the operands name. If there are no operands, or `args` is NULL, loads
 * those that the worker file lists.
 */
Project *args_project(const Args *args, const Config *config, Error *err);
