/* One process's whole life as records. Old moments are merged with their neighbours, so it thins
 * with age, while each that remains is still exact. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TIMELINE_MOMENTS 128

/* All zeroes is an empty one. */
struct timeline {
    struct moment {
        uint64_t time;
        uint64_t last_item; /* the highest id of any, up to here */
        uint8_t *records;
        uint32_t size;
        bool has_space;
        bool has_details; /* of that space: they take most of the room, so few keep them */
    } *moments;
    size_t size;
};

void timeline_clear(struct timeline *timeline);
/* `records` are a tick and what follows it. */
void timeline_add(struct timeline *timeline, const uint8_t *records, size_t size);
/* Appends all of it to a growable array of bytes. */
void timeline_append(const struct timeline *timeline, uint8_t **records);
