/* A stand-in for libandroid_runtime of Android 5.1 (ANDROID=5) or 6 and 7 (ANDROID=7): the real
 * names and the real SkBitmap, with pixels in the real ART's heap. */
#include <cstdint>
#include <jni.h>

#include "../workloads/workload.h"

class SkColorTable;

/* Android's name for it, which is part of the mangled names. */
struct _JNIEnv : JNIEnv {
};

struct SkBitmap {
    void *pixel_ref;
    int lock_count;
    void *pixels, *color_table;
    int origin[2];
    int width, height, color_type, alpha_type;
#if ANDROID > 5
    int profile_type;
#endif
    uint32_t row_bytes;
    uint8_t flags;
};

namespace android
{
struct Bitmap {
    FRAME void doFreePixels();
    char *pixels;
};

void Bitmap::doFreePixels()
{
    char scratch[64];

    keep(scratch);
    free(pixels);
    pixels = nullptr;
}
} // namespace android

struct GraphicsJNI {
    FRAME static jobject allocateJavaPixelRef(_JNIEnv *env, SkBitmap *bitmap, SkColorTable *);
    FRAME static android::Bitmap *allocateAshmemPixelRef(_JNIEnv *, SkBitmap *bitmap,
                                                         SkColorTable *);
};

static bool makes_stubs;

/* With `makes_stubs` it does what NativeBitmap's hook of newNonMovableArray does. */
jobject GraphicsJNI::allocateJavaPixelRef(_JNIEnv *env, SkBitmap *bitmap, SkColorTable *)
{
    jclass vm_class = env->FindClass("dalvik/system/VMRuntime"),
           byte_class = env->FindClass("java/lang/Byte");
    jobject vm = env->CallStaticObjectMethod(
        vm_class, env->GetStaticMethodID(vm_class, "getRuntime", "()Ldalvik/system/VMRuntime;"));
    jobject byte = env->GetStaticObjectField(
        byte_class, env->GetStaticFieldID(byte_class, "TYPE", "Ljava/lang/Class;"));
    int size = (int)bitmap->row_bytes * bitmap->height;
    jobject array = env->CallObjectMethod(
        vm,
        env->GetMethodID(vm_class, "newNonMovableArray", "(Ljava/lang/Class;I)Ljava/lang/Object;"),
        byte, makes_stubs ? 8 + (int)sizeof(void *) : size);
    auto *data = (int32_t *)(uintptr_t)env->CallLongMethod(
        vm, env->GetMethodID(vm_class, "addressOf", "(Ljava/lang/Object;)J"), array);

    if (makes_stubs) {
        void *pixels = calloc((size_t)size, 1);

        data[0] = 0x13572468;
        memcpy(data + 2, &pixels, sizeof(pixels));
        data[-1] = size;
    }
    return array;
}

android::Bitmap *GraphicsJNI::allocateAshmemPixelRef(_JNIEnv *, SkBitmap *bitmap, SkColorTable *)
{
    char scratch[64];

    keep(scratch);
    return static_cast<android::Bitmap *>(
        keep(new android::Bitmap{(char *)malloc(bitmap->row_bytes)}));
}

static SkBitmap describe(int width, int height)
{
    SkBitmap bitmap = {};

    bitmap.width = width;
    bitmap.height = height;
    bitmap.color_type = 4;
    bitmap.alpha_type = 2;
    bitmap.row_bytes = 4 * (uint32_t)width;
    return bitmap;
}

extern "C" jobject stand_in_new_bitmap(_JNIEnv *env, int width, int height, int as_stub)
{
    SkBitmap bitmap = describe(width, height);

    makes_stubs = as_stub;
    return GraphicsJNI::allocateJavaPixelRef(env, &bitmap, nullptr);
}

/* Leaves one of two. The other is recycled, and released again by its destructor. */
extern "C" void stand_in_use_shared_bitmaps(_JNIEnv *env)
{
    SkBitmap bitmap = describe(64, 32);
    android::Bitmap *recycled = GraphicsJNI::allocateAshmemPixelRef(env, &bitmap, nullptr);

    keep(GraphicsJNI::allocateAshmemPixelRef(env, &bitmap, nullptr));
    recycled->doFreePixels();
    recycled->doFreePixels();
}
