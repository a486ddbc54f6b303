#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

/* A protobuf-c message of that type, with the fields that follow. */
#define MESSAGE(type, descriptor, ...) \
    (&(type){.base = PROTOBUF_C_MESSAGE_INIT(&descriptor), __VA_ARGS__})

void message_write(FILE *out, const void *message);
