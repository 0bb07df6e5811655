/*
 * The route that checks definitions: it compiles them against those in force, and applies nothing.
 */
#include "freshet/engine/precompile.h"
#include "freshet/sql/dry_run.h"
#include "route.h"

static bool post_check(ApiRequest *request, Error *err)
{
    const char *sql = "";
    bool explain = false, verdict = false;
    const BodyMember members[] = {
        { "sql", .required = true, .text = &sql },
        { "explain", .flag = &explain },
        { "verdict", .flag = &verdict },
        { 0 },
    };
    if (!request_read(request, members, err))
        return false;
    const Config *config = service_config(request->service);
    Document document = { .path = "<statement>", .text = bytes_str(sql), .is_statement = true };
    Project *running = service_project(request->service);
    Project *trial = project_dry_run(config, running, &document, err);
    CheckWarnings warnings;
    if (trial && !check_with_target(&request->arena, config, &trial, running, &warnings, err)) {
        dry_run_clear_foreign_position(&document, err);
        project_free(trial);
        trial = NULL;
    }
    project_free(running);
    if (!trial && verdict) {
        json_t *fault = error_to_json(err);
        error_clear(err);
        return reply_json(request, json_pack("{so}", "error", fault));
    }
    if (!trial)
        return false;

    json_t *report =
        precompile_report(trial, &trial->documents[trial->document_count - 1], &warnings, explain);
    json_t *notices = json_array();
    for (size_t i = 0; i < trial->notices.count; i++) {
        if (bytes_starts_with(bytes_str(trial->notices.list[i]), bytes_str(document.path)))
            json_array_append_new(notices, json_text(trial->notices.list[i]));
    }
    json_object_set_new(report, "notices", notices);
    project_free(trial);
    return reply_json(request, report);
}

const Route routes_check[] = {
    { "POST", "/api/v1/check", .handle = post_check },
    { 0 },
};
