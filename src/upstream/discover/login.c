/* Splits the password off a connection string, and builds a connection string from its parts. */
#include "freshet/upstream/login.h"

#include <libpq-fe.h>

#include "freshet/base/http.h"
#include "freshet/upstream/conninfo.h"
#include "upstream/mysql/url.h"

static bool is_literal(const char *secret)
{
    return secret && *secret && strncmp(secret, "${", 2) != 0;
}

static void put_keyword(Buf *out, const char *keyword, const char *value)
{
    if (!value)
        return;
    const char *quote = !*value || strpbrk(value, " \t\r\n\f\v'\\$") ? "'" : "";
    buf_printf(out, "%s%s=%s", out->len ? " " : "", keyword, quote);
    for (; *value; value++)
        buf_printf(out, *value == '\'' || *value == '\\' ? "\\%c" : "%c", *value);
    buf_put_str(out, quote);
}

static bool split_postgres(Arena *arena, const char *text, Login *login, Error *err)
{
    PQconninfoOption *settings = PQconninfoParse(text, NULL);
    if (!settings)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "--from is neither keyword=value pairs nor a postgresql://, mysql:// or "
                         "mariadb:// URL");
    Buf rest = { 0 };
    bool ok = true;
    for (const PQconninfoOption *setting = settings; ok && setting->keyword; setting++) {
        if (*setting->dispchar != '*' || !is_literal(setting->val)) {
            put_keyword(&rest, setting->keyword, setting->val);
        } else if (strcmp(setting->keyword, "password") == 0) {
            login->password = arena_strdup(arena, setting->val);
        } else {
            ok = error_set(err, SQLSTATE_INVALID_PARAMETER,
                           "--from holds %s, which would be written to the worker file",
                           setting->keyword);
            error_hint(err, "Put ${env:NAME} in its place, in single quotes.");
        }
    }
    /* A URI's second password would hide its first one, so a URI is never kept as it is. */
    if (login->password || (strstr(text, "://") && !strstr(text, "${")))
        login->conninfo = arena_string(arena, buf_bytes(&rest));
    buf_free(&rest);
    PQconninfoFree(settings);
    return ok;
}

static bool split_mysql(Arena *arena, const char *text, Login *login, Error *err)
{
    const char *user = strstr(text, "://") + 3, *at_sign = strrchr(user, '@');
    const char *colon = at_sign ? memchr(user, ':', (size_t)(at_sign - user)) : NULL;
    /* A placeholder has a colon of its own. */
    if (colon && strncmp(user, "${", 2) == 0)
        colon = strstr(user, "}:") ? strstr(user, "}:") + 1 : NULL;
    if (!colon || colon > at_sign || !is_literal(colon + 1))
        return true;
    MysqlUrl url;
    const char *only_password =
        arena_printf(arena, "mysql://%.*s@localhost", (int)(at_sign - colon), colon);
    if (!mysql_url_parse(only_password, false, arena, &url, err))
        return false;
    login->password = url.password;
    login->conninfo = arena_printf(arena, "%.*s%s", (int)(colon - text), text, at_sign);
    return true;
}

bool login_split(Arena *arena, const char *text, Login *login, Error *err)
{
    *login = (Login){ .conninfo = text };
    return (conninfo_is_mysql(text) ? split_mysql : split_postgres)(arena, text, login, err);
}

static void put_url_part(Buf *out, const char *before, const char *text)
{
    if (text) {
        buf_put_str(out, before);
        http_escape(out, text);
    }
}

const char *login_conninfo_of(Arena *arena, const DatabaseAddress *address)
{
    Buf out = { 0 };
    if (address->mysql_scheme) {
        buf_printf(&out, "%s://", address->mysql_scheme);
        put_url_part(&out, "", address->user);
        buf_put_str(&out, address->user ? "@" : "");
        if (strchr(address->host, ':') &&
            !address->host[strspn(address->host, "0123456789abcdefABCDEF:.")])
            buf_printf(&out, "[%s]", address->host);
        else
            put_url_part(&out, "", address->host);
        put_url_part(&out, ":", address->port);
        put_url_part(&out, "/", address->database ? address->database : "");
        put_url_part(&out, "?ssl-mode=", address->ssl_mode);
    } else {
        put_keyword(&out, "host", address->host);
        put_keyword(&out, "port", address->port);
        put_keyword(&out, "dbname", address->database);
        put_keyword(&out, "user", address->user);
        put_keyword(&out, "sslmode", address->ssl_mode);
    }
    const char *conninfo = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    return conninfo;
}
