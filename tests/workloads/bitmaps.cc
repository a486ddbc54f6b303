/* A stand-in for libhwui of Android 8.1 and later: the real names, and the real layouts of
 * SkPixelRef and of both forms of SkImageInfo. */
#include <cstdint>
#include <sys/mman.h>

#include "workload.h"

struct SkImageInfo {
    void *color_space;
    /* The sides come first up to Android 10, and last after it. */
    int numbers[4];
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the mangled names have these */
struct _jbyteArray;
struct _jclass;
struct _jmethodID;
struct _jobject;

struct _JNIEnv {
    FRAME _jobject *NewObject(_jclass *, _jmethodID *method, ...);
};
/* NOLINTEND(bugprone-reserved-identifier) */

_jobject *_JNIEnv::NewObject(_jclass *, _jmethodID *method, ...)
{
    return static_cast<_jobject *>(keep(method));
}

/* Some work, so that a function is longer than a hook's jump. */
#define WORK()         \
    char scratch[200]; \
    keep(memset(keep(scratch), 0, sizeof(scratch)))

namespace android
{
class Bitmap
{
  public:
    Bitmap(int w, int h, void *address, size_t stride)
        : width(w), height(h), pixels(address), row_bytes(stride)
    {
    }
    FRAME virtual ~Bitmap();
    FRAME void reconfigure(const SkImageInfo &info, size_t stride);

    void unref()
    {
        if (!--references)
            delete this;
    }

    int references = 1, width, height;
    void *pixels;
    size_t row_bytes;
};

Bitmap::~Bitmap()
{
    WORK();
    keep(this);
}

void Bitmap::reconfigure(const SkImageInfo &info, size_t stride)
{
    WORK();
    keep(const_cast<SkImageInfo *>(&info));
    row_bytes = stride;
}

namespace bitmap
{
/* The body of createBitmap. Java's constructor gets a wrapper that begins with the Bitmap. */
[[gnu::always_inline]] static inline void create_java_object(Bitmap *made)
{
    static _JNIEnv env;
    static char method;
    Bitmap **wrapper = new Bitmap *(made);

    keep((void *)"(JIIIZ[BLandroid/graphics/NinePatch$InsetStruct;Z)V");
    if (!env.NewObject(nullptr, reinterpret_cast<_jmethodID *>(&method), (int64_t)wrapper))
        puts("*** Uncaught exception returned from Java call!\n");
    delete wrapper;
}

FRAME void createBitmap(_JNIEnv *, Bitmap *made, int, _jbyteArray *, _jobject *, int)
{
    WORK();
    create_java_object(made);
}
} // namespace bitmap
} // namespace android

using android::Bitmap;

[[gnu::always_inline]] static inline Bitmap *wrap(Bitmap *bitmap)
{
    android::bitmap::createBitmap(nullptr, bitmap, 0, nullptr, nullptr, 0);
    return static_cast<Bitmap *>(keep(bitmap));
}

FRAME static Bitmap *decode(int width, int height)
{
    return wrap(new Bitmap(width, height, calloc((size_t)width * height, 4), (size_t)width * 4));
}

FRAME static void from_parcel()
{
    int fd = memfd_create("bitmap", 0);

    CHECK(!ftruncate(fd, 200 * 100 * 2));
    void *pixels = mmap(nullptr, 200 * 100 * 2, PROT_READ, MAP_SHARED, fd, 0);
    Bitmap *bitmap = new Bitmap(200, 100, pixels, 200 * 2);

    /* As in Android 8.1, createBitmap is inlined here, except in 32-bit ARM code. */
#ifdef __arm__
    wrap(bitmap);
#else
    android::bitmap::create_java_object(bitmap);
#endif
}

FRAME static void upload()
{
    wrap(new Bitmap(1000, 1000, nullptr, 1024 * 4));
}

/* Leaves 10 thumbnails of 40,000 bytes, three more native ones, one shared and one in hardware. */
static void gallery(char **)
{
    for (int i = 0; i < 30; i++) {
        Bitmap *thumbnail = decode(100, 100);

        if (i % 3)
            thumbnail->unref();
    }
    /* Recycled, but something else still holds its pixels. */
    Bitmap *drawn = decode(800, 600);
    drawn->references++;
    drawn->unref();
    wrap(drawn);
    decode(400, 300)->reconfigure({nullptr, {200, 150, 4, 2}}, 800);
    decode(500, 300)->reconfigure({nullptr, {4, 2, 250, 100}}, 1000);
    from_parcel();
    upload();
    /* One that never had a Java object. */
    (new Bitmap(1, 1, nullptr, 4))->unref();
}

/* As if a base class had moved every field. */
static void other_layout(char **)
{
    uintptr_t words[8] = {0x1000, 0x2000, 1, 640, 480, (uintptr_t)words, 2560};

    wrap(reinterpret_cast<Bitmap *>(words));
}

/* 40 MiB a second, of which no page is touched. */
FRAME static void leak(char **)
{
    for (;;) {
        decode(512, 512);
        pace(25000);
    }
}

WORKLOAD_MAIN(SCENARIO(gallery), SCENARIO(leak), SCENARIO(other_layout))
