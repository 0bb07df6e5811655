/*
 * Builds the connection string for a source database.
 *
 * libpq fills in what a string leaves out from the environment, a service file, the password file
 * and the user's certificate. An untrusted string must not get any of those, so each is given an
 * explicit value.
 */
#include "conninfo.h"

#include <libpq-fe.h>

/* A path that cannot exist. libpq silently ignores such a file. */
#define NO_FILE "/dev/null/none"

static const char *const allowed_keywords[] = {
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "sslmode",
    "sslsni",
    "connect_timeout",
    "channel_binding",
    "application_name",
    "target_session_attrs",
};

/* These come first, and a later mention of a keyword wins. */
static const char untrusted_defaults[] =
    "host='' hostaddr='' port=5432 password='' options='' passfile=" NO_FILE " sslcert=" NO_FILE
    " sslkey=" NO_FILE " gssencmode=disable krbsrvname=none";

static void put_setting(Buf *out, const char *keyword, const char *value)
{
    buf_printf(out, " %s='", keyword);
    for (; *value; value++) {
        if (*value == '\'' || *value == '\\')
            buf_put_byte(out, '\\');
        buf_put_byte(out, (uint8_t)*value);
    }
    buf_put_byte(out, '\'');
}

static const char *value_of(const PQconninfoOption *settings, const char *keyword)
{
    for (; settings->keyword; settings++) {
        if (strcmp(settings->keyword, keyword) == 0 && settings->val)
            return settings->val;
    }
    return "";
}

static bool is_allowed(const char *keyword)
{
    for (size_t i = 0; i < COUNT_OF(allowed_keywords); i++) {
        if (strcmp(allowed_keywords[i], keyword) == 0)
            return true;
    }
    return false;
}

/* Over a Unix socket, the server would take the worker's own user for the login. */
static bool names_network_host(const PQconninfoOption *settings)
{
    const char *host = value_of(settings, "host"), *address = value_of(settings, "hostaddr");
    return (*host || *address) && !strpbrk(host, "/@,") && !strchr(address, ',');
}

static bool check_untrusted(const PQconninfoOption *settings, Error *err)
{
    for (const PQconninfoOption *setting = settings; setting->keyword; setting++) {
        if (setting->val && !is_allowed(setting->keyword))
            return error_set(err, SQLSTATE_INVALID_PARAMETER,
                             "a connection string sent to a running worker may not set \"%s\"",
                             setting->keyword);
    }
    if (names_network_host(settings) && *value_of(settings, "user") &&
        *value_of(settings, "dbname"))
        return true;
    return error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "a connection string sent to a running worker must give user, dbname and one "
                     "host that is not a Unix socket");
}

bool upstream_build_conninfo(const UpstreamOptions *options, Buf *out, Error *err)
{
    PQconninfoOption *settings = PQconninfoParse(options->conninfo, NULL);
    if (!settings) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER,
                   "the source database's address is not a connection string");
        error_hint(err, "Write keyword=value pairs, a postgresql:// URI or a mysql:// URL.");
        return false;
    }
    bool ok = !options->untrusted || check_untrusted(settings, err);
    if (!ok)
        error_hint(err, "A running worker does not use its own files or credentials for this "
                        "connection. With the worker "
                        "stopped, the command takes any connection string.");
    buf_put_str(out, options->untrusted ? untrusted_defaults : "");
    if (options->password)
        put_setting(out, "password", options->password);
    for (const PQconninfoOption *setting = settings; setting->keyword; setting++) {
        if (setting->val)
            put_setting(out, setting->keyword, setting->val);
    }
    PQconninfoFree(settings);
    return ok;
}
