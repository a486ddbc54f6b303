#pragma once

#include <stdint.h>

/* Appends the record that opens a trace made on this machine, to a growable array of bytes. */
void session_append(uint8_t **records, uint64_t start_ns);
