/*
 * Handles logins. Tokens are fetched on librdkafka's background thread, so a client needs no
 * polling to log in.
 */
#include "login.h"

#include <stdatomic.h>
#include <strings.h>

#include "freshet/base/memory.h"
#include "oauth.h"

enum { VERSION_WITH_SCRAM_FIX = 0x020601ff };

struct Login {
    const KafkaConfig *config;
    void *owner;
    bool uses_oauth;
    atomic_bool stop;
    char *refusal; /* why the last login failed, if no request has worked since; or NULL */
    pthread_mutex_t mutex;
    Error token_error; /* of the last refresh; under the mutex */
};

/*
 * Remembers why a login failed. Other errors are in the log already; without this callback,
 * librdkafka would log them twice.
 */
static void note_error(rd_kafka_t *client, int code, const char *reason, void *opaque)
{
    (void)client;
    Login *login = opaque;
    if (code != RD_KAFKA_RESP_ERR__AUTHENTICATION)
        return;
    free(login->refusal);
    login->refusal = mem_strdup(reason);
}

static void refresh_token(rd_kafka_t *client, const char *settings, void *opaque)
{
    (void)settings;
    Login *login = opaque;
    Error err = { 0 };
    oauth_refresh(client, login->config, &login->stop, &err);
    pthread_mutex_lock(&login->mutex);
    error_move(&login->token_error, &err);
    pthread_mutex_unlock(&login->mutex);
}

Login *login_new(const KafkaConfig *config, rd_kafka_conf_t *conf, void *owner, Error *err)
{
    bool uses_oauth;
    if (!oauth_check(config, &uses_oauth, err))
        return NULL;
    Login *login = MEM_NEW(Login, 1);
    login->config = config;
    login->owner = owner;
    login->uses_oauth = uses_oauth;
    pthread_mutex_init(&login->mutex, NULL);
    rd_kafka_conf_set_opaque(conf, login);
    rd_kafka_conf_set_error_cb(conf, note_error);
    if (uses_oauth) {
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, refresh_token);
        rd_kafka_conf_enable_sasl_queue(conf, 1);
    }
    return login;
}

bool login_start(Login *login, rd_kafka_t *client, Error *err)
{
    rd_kafka_error_t *error =
        login->uses_oauth ? rd_kafka_sasl_background_callbacks_enable(client) : NULL;
    if (!error)
        return true;
    error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "kafka.properties: %s",
               rd_kafka_error_string(error));
    error_hint(err, "OAUTHBEARER needs security.protocol=SASL_SSL or SASL_PLAINTEXT.");
    rd_kafka_error_destroy(error);
    return false;
}

void login_stop(Login *login)
{
    login->stop = true;
}

void login_free(Login *login)
{
    pthread_mutex_destroy(&login->mutex);
    error_clear(&login->token_error);
    free(login->refusal);
    free(login);
}

void *login_owner(void *opaque)
{
    return ((Login *)opaque)->owner;
}

static void explain_refusal(const Login *login, Error *err)
{
    error_fill(err, SQLSTATE_CONNECTION_FAILURE, "the login failed");
    error_detail(err, "%s.", login->refusal);
    const char *mechanism = kafka_sasl_mechanism(login->config);
    if (mechanism && strncasecmp(mechanism, "SCRAM", 5) == 0 &&
        rd_kafka_version() < VERSION_WITH_SCRAM_FIX && strstr(login->refusal, "credentials"))
        error_hint(err,
                   "If the password is right: with Kafka 4, SCRAM needs librdkafka 2.6.1 or later, "
                   "and this is %s. Put a newer librdkafka.so.1 on LD_LIBRARY_PATH, or use PLAIN "
                   "over TLS.",
                   rd_kafka_version_str());
    else
        error_hint(err, "Check the sasl settings in kafka.properties.");
}

bool login_explain_denial(const char *topic, const char *right, Error *err)
{
    error_fill(err, SQLSTATE_INSUFFICIENT_PRIVILEGE,
               "not authorized to read topic \"%s\": Kafka denies the %s operation", topic, right);
    error_hint(err, "Grant Freshet's Kafka user an ACL that allows Read on the topic.");
    return false;
}

bool login_check(rd_kafka_t *client, rd_kafka_resp_err_t code, const char *topic, Error *err)
{
    Login *login = rd_kafka_opaque(client);
    rd_kafka_poll(client, 0);
    if (!code || code > RD_KAFKA_RESP_ERR__END) { /* the broker has answered */
        free(login->refusal);
        login->refusal = NULL;
    }
    if (!code)
        return true;
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return login_explain_denial(topic, "Describe", err);

    pthread_mutex_lock(&login->mutex);
    error_copy(err, &login->token_error);
    pthread_mutex_unlock(&login->mutex);
    if (error_is_set(err))
        memcpy(err->sqlstate, SQLSTATE_CONNECTION_FAILURE, sizeof err->sqlstate);
    else if (login->refusal)
        explain_refusal(login, err);
    else
        error_fill(err, SQLSTATE_CONNECTION_FAILURE, "%s", rd_kafka_err2str(code));
    if (topic)
        error_context(err, "cannot reach topic \"%s\" on Kafka", topic);
    else
        error_context(err, "cannot reach Kafka");
    return false;
}
