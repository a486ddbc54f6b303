#pragma once

#include <pthread.h>

/* Starts a named thread. Like the allocators in containers.h, it ends the program if it cannot. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
