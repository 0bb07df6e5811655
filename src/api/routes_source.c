/* Mending a source. Each reply has a "message" for the user. */
#include "route.h"

const Route routes_source[] = {
    { 0 },
};
