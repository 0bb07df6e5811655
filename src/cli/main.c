/* Finds the subcommand, parses its flags, and reports its error. */
#include <getopt.h>
#include <stdio.h>

#include "config.h"
#include "freshet/base/suggest.h"
#include "freshet/cli/command.h"

static const Command *const commands[] = {
    &command_run,    &command_sql,     &command_status, &command_history, &command_pause,
    &command_resume, &command_refresh, &command_wait,   &command_reload,  &command_check,
    &command_replay, &command_record,  &command_verify, &command_source,  &command_init,
};

/* getopt_long's result for a flag without a letter is its index plus this. */
enum { FIRST_LONG_FLAG = 256 };

typedef struct GivenFlag {
    const char *name;
    const char *value;
} GivenFlag;

struct Args {
    GivenFlag *flags;
    size_t flag_count;
    const char *const *operands;
    size_t operand_count;
    bool help;
};

const char *args_get_nth(const Args *args, const char *name, size_t nth)
{
    for (size_t i = 0; i < args->flag_count; i++) {
        if (strcmp(args->flags[i].name, name) == 0 && nth-- == 0)
            return args->flags[i].value;
    }
    return NULL;
}

const char *args_get(const Args *args, const char *name)
{
    for (size_t i = args->flag_count; i-- > 0;) {
        if (strcmp(args->flags[i].name, name) == 0)
            return args->flags[i].value;
    }
    return NULL;
}

const char *args_operand(const Args *args, size_t nth)
{
    return nth < args->operand_count ? args->operands[nth] : NULL;
}

Project *args_project(const Args *args, const Config *config, Error *err)
{
    if (args && args->operand_count)
        return project_load(config, args->operands, args->operand_count, err);
    if (config->definition_count)
        return project_load(config, config->definitions, config->definition_count, err);
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "no definitions given");
    error_hint(err, "Name .conf files, .sql files or folders of them, in the worker file's "
                    "\"definitions\" or on the command line.");
    return NULL;
}

static void print_commands(FILE *out)
{
    fputs("Freshet keeps SQL-defined tables in PostgreSQL fresh from Debezium events on Kafka.\n\n"
          "Usage: freshet COMMAND [OPTIONS]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nfreshet COMMAND --help lists a command's options; freshet --version gives the "
          "version.\n",
          out);
}

static void print_help(const Command *command)
{
    printf("%s\n\nUsage: freshet %s [OPTIONS]%s%s\n\nOptions:\n", command->summary, command->name,
           command->operands ? " " : "", command->operands ? command->operands : "");
    Buf left = { 0 };
    for (const Flag *flag = command->flags; flag->name; flag++) {
        left.len = 0;
        if (flag->letter)
            buf_printf(&left, "-%c, ", flag->letter);
        buf_printf(&left, "--%s %s", flag->name, flag->value ? flag->value : "");
        printf("  %-22s %s\n", buf_str(&left), flag->help);
    }
    buf_free(&left);
}

static bool refuse_flag(const Command *command, int code, const char *word, Arena *arena,
                        Error *err)
{
    const char *typed = optopt && optopt < FIRST_LONG_FLAG && word[1] != '-'
                            ? arena_printf(arena, "-%c", optopt)
                            : arena_string(arena, bytes_of(word, strcspn(word, "=")));
    if (code == ':')
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "option %s needs a value", typed);
    if (optopt >= FIRST_LONG_FLAG)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "option %s takes no value", typed);
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "freshet %s has no option %s", command->name,
               typed);
    Suggestion nearest = { .typed = typed };
    for (const Flag *flag = command->flags; flag->name; flag++)
        suggestion_offer(&nearest, arena_printf(arena, "--%s", flag->name));
    if (!suggestion_hint(&nearest, err))
        error_hint(err, "freshet %s --help lists the options.", command->name);
    return false;
}

static bool parse_args(const Command *command, int argc, char **argv, Arena *arena, Args *args,
                       Error *err)
{
    size_t count = 0;
    while (command->flags[count].name)
        count++;
    struct option *options = ARENA_NEW(arena, struct option, count + 2);
    const char *letters = ":h";
    for (size_t i = 0; i < count; i++) {
        const Flag *flag = &command->flags[i];
        options[i] = (struct option){ flag->name, flag->value ? required_argument : no_argument,
                                      NULL, FIRST_LONG_FLAG + (int)i };
        if (flag->letter)
            letters = arena_printf(arena, "%s%c%s", letters, flag->letter, flag->value ? ":" : "");
    }
    options[count] = (struct option){ "help", no_argument, NULL, 'h' };

    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return refuse_flag(command, code, argv[optind - 1], arena, err);
        args->help |= code == 'h';
        for (size_t i = 0; i < count; i++) {
            if (code == options[i].val || code == command->flags[i].letter)
                *ARENA_PUSH(arena, args->flags, args->flag_count) =
                    (GivenFlag){ options[i].name, optarg ? optarg : "" };
        }
    }
    args->operands = (const char *const *)argv + optind;
    args->operand_count = (size_t)(argc - optind);
    return command->operands || args->operand_count == 0 ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "freshet %s takes no operand such as \"%s\"",
                     command->name, args->operands[0]);
}

static const Command *find_command(const char *name, Error *err)
{
    Suggestion nearest = { .typed = name };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        suggestion_offer(&nearest, commands[i]->name);
    }
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "there is no command \"%s\"", name);
    if (!suggestion_hint(&nearest, err))
        error_hint(err, "freshet --help lists the commands.");
    return NULL;
}

static ExitStatus dispatch(int argc, char **argv, Arena *arena, Error *err)
{
    if (argc == 0) {
        print_commands(stderr);
        return STATUS_USAGE;
    }
    if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
        print_commands(stdout);
        return STATUS_OK;
    }
    if (!strcmp(argv[0], "--version")) {
        puts("freshet " PACKAGE_VERSION);
        return STATUS_OK;
    }
    const Command *command = find_command(argv[0], err);
    Args args = { 0 };
    if (!command || !parse_args(command, argc, argv, arena, &args, err))
        return STATUS_USAGE;
    if (!args.help)
        return command->run(&args, err);
    print_help(command);
    return STATUS_OK;
}

int main(int argc, char **argv)
{
    Arena arena = { 0 };
    Error err = { 0 };
    ExitStatus status = dispatch(argc - 1, argv + 1, &arena, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == STATUS_OK) {
        error_fill_system(&err, "cannot write the output");
        status = STATUS_FAILED;
    }
    if (error_is_set(&err))
        error_print(&err);
    error_clear(&err);
    arena_free(&arena);
    return (int)status;
}
