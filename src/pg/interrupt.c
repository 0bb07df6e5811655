/* The socket is duplicated, since a client library may close its own descriptor at any time. */
#include "freshet/pg/interrupt.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

void interrupt_init(Interrupt *interrupt)
{
    *interrupt = (Interrupt){ .mutex = PTHREAD_MUTEX_INITIALIZER, .socket = -1 };
}

void interrupt_destroy(Interrupt *interrupt)
{
    interrupt_watch(interrupt, -1);
    pthread_mutex_destroy(&interrupt->mutex);
}

void interrupt_watch(Interrupt *interrupt, int socket)
{
    pthread_mutex_lock(&interrupt->mutex);
    if (interrupt->socket >= 0)
        close(interrupt->socket);
    interrupt->socket = socket >= 0 ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (interrupt->is_raised && interrupt->socket >= 0)
        shutdown(interrupt->socket, SHUT_RDWR);
    pthread_mutex_unlock(&interrupt->mutex);
}

void interrupt_close_socket(Interrupt *interrupt)
{
    pthread_mutex_lock(&interrupt->mutex);
    if (interrupt->socket >= 0)
        shutdown(interrupt->socket, SHUT_RDWR);
    pthread_mutex_unlock(&interrupt->mutex);
}

void interrupt_raise(Interrupt *interrupt)
{
    pthread_mutex_lock(&interrupt->mutex);
    interrupt->is_raised = true;
    pthread_mutex_unlock(&interrupt->mutex);
    interrupt_close_socket(interrupt);
}
