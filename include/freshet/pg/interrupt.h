/* Lets one thread end another's wait for a database, by shutting the connection's socket down. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef struct Interrupt {
    pthread_mutex_t mutex;
    int socket;
    bool is_raised;
} Interrupt;

void interrupt_init(Interrupt *interrupt);
void interrupt_destroy(Interrupt *interrupt);

/* Names the socket of the present connection, or -1 for none. */
void interrupt_watch(Interrupt *interrupt, int socket);

/* Shuts down the present connection's socket. */
void interrupt_close_socket(Interrupt *interrupt);

/* Shuts down that of every later connection too. Any thread may call it. */
void interrupt_raise(Interrupt *interrupt);
