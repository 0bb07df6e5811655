/*
 * The route that runs SQL statements. The server keeps no sessions: with each statement, the client
 * sends back the settings that the last reply gave it.
 */
#include "route.h"
#include "statement.h"

static bool check_settings(json_t *settings, Error *err)
{
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
        if (!json_is_string(json_object_iter_value(at)))
            return error_set(err, SQLSTATE_INVALID_PARAMETER, "setting \"%.80s\" must be a string",
                             json_object_iter_key(at));
    }
    return true;
}

static bool post_sql(ApiRequest *request, Error *err)
{
    const char *sql = NULL;
    json_t *given = NULL;
    const BodyMember members[] = {
        { "sql", .required = true, .text = &sql },
        { "settings", .object = &given },
        { 0 },
    };
    if (!request_read(request, members, err) || !check_settings(given, err))
        return false;
    return reply_statement(request, sql, given ? given : request_keep(request, json_object()), err);
}

const Route routes_sql[] = {
    { "POST", "/api/v1/sql", .handle = post_sql },
    { 0 },
};
