/*
 * Declares what the files of `freshet init` share. The command finds each database's tables
 * (captures.c), works out their topics (topic_option.c) and names (source_names.c), reviews the
 * connector (losses.c, fix.c), and writes the files (source_text.c, worker_text.c, files.c).
 */
#pragma once

#include "connector_api.h"
#include "freshet/catalog/partition_topics.h"
#include "freshet/cli/command.h"
#include "freshet/upstream/discover.h"

/* One database, with the connector that sends its changes to the topics of one prefix. */
typedef struct Capture {
    const char *prefix; /* NULL until it is known */
    Connector connector;
    const char *typed_url; /* the connector's, if the user put placeholders in it; or NULL */
    Login login;         /* as it is to be written; its conninfo is NULL if the topics were read */
    bool in_worker_file; /* the existing worker file describes it */
    Discovery found;     /* has the tables that the connector captures */
    DiscoveredTables all_tables;
} Capture;

typedef struct InitJob {
    const Args *args;
    Arena arena;
    const char *worker_path;
    bool has_worker;
    bool upstreams_unknown; /* the worker file's `upstream` setting could not be read */
    Config config;          /* the existing worker file's, or else as the new one will be */
    Project *project; /* the existing definitions; NULL if there are none, or they are invalid */
    const char *brokers, *registry; /* for a new worker file, as they are to be written; or NULL */
    const char **named;             /* the operands, followed by NULL */
    Capture *captures;
    size_t capture_count;
} InitJob;

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare */
#define EACH_CAPTURE(capture, job)                                                                 \
    for (Capture *capture = (job)->captures; capture < (job)->captures + (job)->capture_count;     \
         capture++)

#define EACH_TABLE(table, tables)                                                                  \
    for (DiscoveredTable *table = (tables).items; table != (tables).items + (tables).count; table++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* captures.c */

/* Makes a capture of each --from, --connector and --topic-prefix, which are paired in order. */
bool captures_from_flags(InitJob *job, Error *err);

/* Makes a capture of each of the worker file's upstream databases, or else of its topic prefix. */
void captures_from_worker(InitJob *job);

/* Finds the tables, in the database if that can be reached, and otherwise in the topics. */
bool capture_find_tables(InitJob *job, Capture *capture, Error *err);

/* The environment variable that is to hold one of the capture's passwords. */
const char *capture_variable(InitJob *job, const Capture *capture, const char *name);

/* topics.c */

bool topics_list(const KafkaConfig *kafka, Arena *arena, TopicNames *out, Error *err);

/* Samples the topics that begin with the prefix, and those among `named`, which ends with NULL. */
bool discover_topics(const KafkaConfig *kafka, const char *prefix, const char *const *named,
                     Arena *arena, DiscoveredTables *out, Error *err);

typedef enum EventForm { FORM_BARE_JSON = 1, FORM_JSON = 2, FORM_OTHER = 4 } EventForm;

/* Each is a set of EventForms, and is empty if the topics have no rows. */
typedef struct EventForms {
    unsigned oldest, newest;
} EventForms;

/* Looks at the first and last events of the topics of those tables. */
bool topics_find_formats(const KafkaConfig *kafka, const Capture *capture, Arena *arena,
                         EventForms *out, Error *err);

/* topic_option.c */

/* The topic to which the capture's connector sends a table's changes. */
const char *capture_topic(Arena *arena, const Capture *capture, Name table);

/* Sets each table's `topic`. `existing` may be empty. Tables that share a topic become one. */
void capture_choose_topics(Arena *arena, Capture *capture, const TopicNames *existing);

/* source_names.c */

/* Keeps only the tables that the operands name, if there are any. */
bool sources_keep_named(InitJob *job, Error *err);

/* Gives each source and each type a name that nothing else has. */
void sources_choose_names(InitJob *job);

/* Replaces what a file's or topic's name cannot hold, and a leading dot or dash, with "_". */
char *safe_name(Arena *arena, const char *name);

/* Makes a prefix or a topic into a name of lower-case letters, digits and "_". */
const char *sql_name_for(Arena *arena, const char *name);

/* losses.c */

/* How a change of a connector's setting affects its events. */
typedef enum ChangeKind {
    CHANGE_NONE,      /* no setting helps */
    CHANGE_CONTENT,   /* their form stays */
    CHANGE_CONVERTER, /* the same, but only a connector that names its converter can have it */
    CHANGE_TYPE,      /* a field is added, or gets a type that JSON tells from the old one */
    CHANGE_MEANING    /* only an event's schema tells the new values from the old ones */
} ChangeKind;

typedef struct Loss {
    const char *effect;
    const char *columns; /* a list of those that it affects, or NULL if it affects whole rows */
    ChangeKind change;
    const char *setting, *value; /* what ends it, unless CHANGE_NONE */
    HandlingMode mode;           /* of the columns whose form that changes */
    const char *remedy;          /* for CHANGE_NONE; may be NULL */
    bool is_repaired;            /* by a worker that can read the upstream database */
    bool is_latent;              /* no column has been found that it affects */
} Loss;

typedef struct Losses {
    Loss *items;
    size_t count;
} Losses;

/* Leaves out the columns that the connector excludes, and marks the tables that it alters. */
void capture_apply_column_lists(Arena *arena, Capture *capture);

Losses losses_find(Arena *arena, const Capture *capture);

/* Logs each loss. Unless the connector `is_fixed` already, it suggests --fix. */
void losses_report(Arena *arena, const Capture *capture, bool is_fixed);

/* fix.c */

/* Changes the settings that lose data, where that is safe, and prints what it does. */
bool capture_fix(InitJob *job, Capture *capture, Error *err);

/* source_text.c. The texts are allocated in `arena`. */

typedef struct TypeList {
    DiscoveredType **items;
    size_t count;
} TypeList;

/* Adds the enum or domain of `use`, after the types that it is made of, unless the list has it. */
void type_list_add(Arena *arena, TypeList *list, TypeUse use);

const char *type_file_text(Arena *arena, const DiscoveredType *type);

/* Returns a source's .conf file; or NULL, with a warning, if Freshet would not accept it. */
const char *source_file_text(Arena *arena, const Config *config, const Capture *capture,
                             DiscoveredTable *table);

/* Quotes the text as a libconfig string. */
const char *conf_quoted(Arena *arena, const char *text);

/* worker_text.c */

/* Sets the members of the job's `config` that a new worker file will have, and sources depend on.
 */
void worker_file_plan(InitJob *job);

const char *worker_file_text(InitJob *job);

/* Says what the user must still set, in the environment or in a worker file that exists. */
void worker_file_advise(InitJob *job);

/* files.c */

bool files_write_project(InitJob *job, Error *err);
bool files_write_examples(InitJob *job, Error *err);
