/* A picture gallery with a leak: evicting a thumbnail frees the entry, but not its pixels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CACHE_SIZE 8
#define THUMBNAIL_BYTES ((size_t)128 * 128 * 4)

struct thumbnail {
    char *title;
    unsigned char *pixels;
};

static struct thumbnail *cache[CACHE_SIZE];

static unsigned char *decode_pixels(int photo)
{
    unsigned char *pixels = malloc(THUMBNAIL_BYTES);

    return pixels ? memset(pixels, photo, THUMBNAIL_BYTES) : NULL;
}

static struct thumbnail *load_thumbnail(int photo)
{
    struct thumbnail *thumbnail = calloc(1, sizeof(*thumbnail));

    if (!thumbnail || asprintf(&thumbnail->title, "photo %d", photo) < 0)
        exit(EXIT_FAILURE);
    thumbnail->pixels = decode_pixels(photo);
    return thumbnail;
}

static void evict(struct thumbnail *thumbnail)
{
    if (thumbnail)
        free(thumbnail->title);
    free(thumbnail);
}

static void scroll_to(int photo)
{
    evict(cache[photo % CACHE_SIZE]);
    cache[photo % CACHE_SIZE] = load_thumbnail(photo);
}

int main(void)
{
    int photo = 0;

    for (; photo < 1000; photo++)
        scroll_to(photo);
    printf("scrolled to %s\n", cache[(photo - 1) % CACHE_SIZE]->title);
    return 0;
}
