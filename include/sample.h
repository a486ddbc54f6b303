/* What the sampler, the BPF programs and the daemon share. */
#pragma once

#define SAMPLER_LIBRARY "libmemtraced.so"
/* The mean number of bytes between samples. With ",alone" after it, children are not sampled. */
#define SAMPLER_VARIABLE "MEMTRACED_SAMPLE"
#define DEFAULT_SAMPLE_INTERVAL 32768
#define LARGEST_SAMPLE_INTERVAL (1 << 26)

/* A sample is a call of gettid, which takes no arguments, cannot fail and is allowed to every app.
 * It has four: this mark plus the type; the address; the size; and the interval. */
#define SAMPLE_MARK 0x6d747200
#define SAMPLE_TYPE_MASK 0xff

enum sample_type {
    SAMPLE_FREE, /* before the block is freed, so that no other thread can have been given it */
    SAMPLE_UNDO, /* the thread's last free was by a realloc that failed */
    SAMPLE_HELLO,
    SAMPLE_ALLOCATION, /* this one has a stack; the address is 0 if the call failed */
};

/* The sampler's table of live samples, from which a daemon that comes late takes them over. It is
 * the interval as 64 bits; a byte for each bucket, with a bit for each slot in use; and the
 * buckets, each of eight slots of two words: an address and a size. */
#define SAMPLE_TABLE_SYMBOL "memtraced_debug_descriptor"
#define SAMPLE_BUCKET_BITS 16
#define SAMPLE_BUCKETS (1 << SAMPLE_BUCKET_BITS)
#define SAMPLE_SLOTS 8
/* The last slot's bit says instead that one did not fit, so that every free must be reported. */
#define SAMPLE_OVERFLOW (1 << (SAMPLE_SLOTS - 1))
