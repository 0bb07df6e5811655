/*
 * Parses the URL of a MySQL or MariaDB server. The login ends at the last "@". A general URL parser
 * would end it at the first "/", "?" or "#", and a password with one of those would then appear in
 * messages as the name of a host.
 */
#include "url.h"

#include <stdlib.h>
#include <strings.h>

#include "freshet/base/hex.h"
#include "freshet/upstream/conninfo.h"

enum { DEFAULT_PORT = 3306 };

static const struct {
    const char *name;
    SslMode mode;
} ssl_modes[] = {
    { "disabled", SSL_DISABLED },  { "preferred", SSL_PREFERRED },
    { "required", SSL_REQUIRED },  { "verify_identity", SSL_VERIFIED },
    { "verify_ca", SSL_VERIFIED }, /* the library checks the host's name with the certificate */
};

bool conninfo_is_mysql(const char *conninfo)
{
    return strncasecmp(conninfo, "mysql://", 8) == 0 ||
           strncasecmp(conninfo, "mariadb://", 10) == 0;
}

static bool refuse(const char *fault, Error *err)
{
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "the MySQL URL %s", fault);
    error_hint(err, "Write mysql://USER:PASSWORD@HOST:PORT/DATABASE, and optionally ?ssl-mode=MODE "
                    "with &ssl-ca=FILE, &ssl-cert=FILE, &ssl-key=FILE or &socket=PATH.");
    return false;
}

/* Ends `text` at the first `separator`, and returns what follows it, or NULL if there is none. */
static char *split(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (at)
        *at++ = '\0';
    return at;
}

/* Decodes %XX in place. Returns NULL for no text or an empty one. */
static const char *decoded(char *text)
{
    if (!text || !*text)
        return NULL;
    char *out = text;
    for (const char *in = text; *in; in++) {
        int high = *in == '%' ? hex_digit(in[1]) : -1, low = high >= 0 ? hex_digit(in[2]) : -1;
        bool is_escape = low >= 0 && (high || low);
        *out++ = (char)(is_escape ? high << 4 | low : *in);
        in += is_escape ? 2 : 0;
    }
    *out = '\0';
    return text;
}

static bool parse_address(char *address, MysqlUrl *url, Error *err)
{
    /* The library gives ";", "," and "://" in a host a meaning of their own. */
    static const char host_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:";
    char *rest = address;
    if (*address == '[' && !(rest = split(++address, ']')))
        return refuse("has no \"]\" after its IPv6 address", err);
    char *port = split(rest, ':'), *end = NULL;
    if (address[strspn(address, host_characters)] || (rest != address && *rest))
        return refuse("has a host that is neither a name nor an address", err);
    url->host = *address ? address : NULL;
    unsigned long number = port ? strtoul(port, &end, 10) : DEFAULT_PORT;
    url->port = (unsigned)number;
    return (number >= 1 && number <= UINT16_MAX && !(end && *end)) ||
           refuse("has a port that is not a number from 1 to 65535", err);
}

static bool parse_ssl_mode(const char *value, MysqlUrl *url, Error *err)
{
    for (size_t i = 0; value && i < COUNT_OF(ssl_modes); i++) {
        url->ssl_mode = ssl_modes[i].mode;
        if (strcasecmp(ssl_modes[i].name, value) == 0)
            return true;
    }
    return refuse("has an ssl-mode other than DISABLED, PREFERRED, REQUIRED, VERIFY_CA and "
                  "VERIFY_IDENTITY",
                  err);
}

static bool parse_parameter(char *name, MysqlUrl *url, Error *err)
{
    const struct {
        const char *name;
        const char **value;
    } paths[] = { { "socket", &url->socket },
                  { "ssl-ca", &url->ssl_ca },
                  { "ssl-cert", &url->ssl_cert },
                  { "ssl-key", &url->ssl_key } };
    const char *value = decoded(split(name, '='));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (strcmp(paths[i].name, name) == 0) {
            *paths[i].value = value;
            return true;
        }
    }
    return strcmp(name, "ssl-mode") == 0 ? parse_ssl_mode(value, url, err)
                                         : refuse("has an unknown parameter", err);
}

static bool check_untrusted(const MysqlUrl *url, Error *err)
{
    if (url->user && url->host && !url->socket && !url->ssl_ca && !url->ssl_cert && !url->ssl_key)
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER,
               "a URL sent to a running worker must give a user and a host, and no socket or file");
    error_hint(err, "A running worker does not use its own files or credentials for this "
                    "connection. With the worker stopped, the command takes any URL.");
    return false;
}

bool mysql_url_parse(const char *text, bool untrusted, Arena *arena, MysqlUrl *url, Error *err)
{
    *url = (MysqlUrl){ .ssl_mode = SSL_PREFERRED };
    if (!conninfo_is_mysql(text))
        return refuse("starts with neither mysql:// nor mariadb://", err);
    char *login = arena_strdup(arena, strstr(text, "://") + 3), *address = strrchr(login, '@');
    if (address) {
        *address++ = '\0';
        url->password = decoded(split(login, ':'));
        url->user = decoded(login);
    } else {
        address = login;
    }
    char *parameters = split(address, '?');
    url->database = decoded(split(address, '/'));
    if (!parse_address(address, url, err))
        return false;
    for (char *next; parameters && *parameters; parameters = next) {
        next = split(parameters, '&');
        if (!parse_parameter(parameters, url, err))
            return false;
    }
    if (untrusted)
        return check_untrusted(url, err);
    return url->host || url->socket || refuse("has neither a host nor a socket", err);
}
