/* A slide show with a leak: it maps each picture, and unmaps only the preview. Built as a 32-bit
 * program it runs out of address space in about half a minute, with hardly any memory in use. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PICTURE_BYTES ((size_t)2048 * 1536 * 4)
#define PREVIEW_BYTES ((size_t)512 * 384 * 4)

static char *map_pixels(size_t size)
{
    char *pixels = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (pixels == MAP_FAILED) {
        perror("wallpapers");
        abort();
    }
    return pixels;
}

static void show_slide(int number)
{
    char *preview = map_pixels(PREVIEW_BYTES);
    char *picture = map_pixels(PICTURE_BYTES);

    preview[0] = picture[0] = (char)number;
    usleep(100000);
    munmap(preview, PREVIEW_BYTES);
}

int main(void)
{
    for (int number = 0;; number++)
        show_slide(number);
}
