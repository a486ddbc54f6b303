/* Starts ART and runs com.example.App. usage: launcher [-OPTION...] ARGUMENT... */
#include "launcher.h"

#include <dlfcn.h>
#include <stdint.h>
#include <time.h>

#include "../workloads/workload.h"

#define MAX_OPTIONS 64
#define SMALLEST_STACK (256 * 1024)

static void *find(const char *symbol)
{
    void *function = dlsym(RTLD_DEFAULT, symbol);

    CHECK(function);
    return function;
}

static void print_line(JNIEnv *env, jclass class, jstring line)
{
    const char *text = (*env)->GetStringUTFChars(env, line, NULL);

    dprintf(STDOUT_FILENO, "%s\n", text);
    (*env)->ReleaseStringUTFChars(env, line, text);
}

static jint read_byte(JNIEnv *env, jclass class)
{
    return getchar();
}

/* Debian has no libopenjdkjvm. This method collects, and does not use its `this`. */
static void collect(JNIEnv *env, jclass class)
{
    ((void (*)(void *))find("_ZN3art13SignalCatcher13HandleSigUsr1Ev"))(NULL);
}

FRAME static jlong make_reference(JNIEnv *env, jclass class, jobject object, jboolean weak)
{
    return (jlong)(uintptr_t)keep(weak ? (*env)->NewWeakGlobalRef(env, object)
                                       : (*env)->NewGlobalRef(env, object));
}

static void delete_reference(JNIEnv *env, jclass class, jlong reference, jboolean weak)
{
    (weak ? (*env)->DeleteWeakGlobalRef : (*env)->DeleteGlobalRef)(env,
                                                                   (jobject)(uintptr_t)reference);
}

FRAME static void leak_native(JNIEnv *env, jclass class, jint bytes)
{
    keep(malloc((size_t)bytes));
}

static jlong nano_time(JNIEnv *env, jclass class)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static jobject new_bitmap(JNIEnv *env, jclass class, jint width, jint height, jboolean as_stub)
{
    return ((jobject (*)(JNIEnv *, int, int, int))find("stand_in_new_bitmap"))(env, width, height,
                                                                               as_stub);
}

static void use_shared_bitmaps(JNIEnv *env, jclass class)
{
    ((void (*)(JNIEnv *))find("stand_in_use_shared_bitmaps"))(env);
}

#ifdef __aarch64__
/* ART gives its own threads less stack than glibc accepts here. */
int pthread_attr_setstack(pthread_attr_t *attributes, void *stack, size_t size)
{
    return pthread_attr_setstacksize(attributes, size < SMALLEST_STACK ? SMALLEST_STACK : size);
}
#endif

static void exit_on_exception(JNIEnv *env)
{
    jthrowable thrown = (*env)->ExceptionOccurred(env);

    if (!thrown)
        return;
    (*env)->ExceptionClear(env);
    jmethodID to_string = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, thrown), "toString",
                                              "()Ljava/lang/String;");
    print_line(env, NULL, (*env)->CallObjectMethod(env, thrown, to_string));
    _exit(EXIT_FAILURE);
}

static jclass register_natives(JNIEnv *env)
{
    const JNINativeMethod of_system[] = {
        {"println", "(Ljava/lang/String;)V", print_line},
        {"gc", "()V", collect},
        {"readByte", "()I", read_byte},
    };
    const JNINativeMethod of_app[] = {
        {"ref", "(Ljava/lang/Object;Z)J", make_reference},
        {"unref", "(JZ)V", delete_reference},
        {"leakNative", "(I)V", leak_native},
        {"hookReferences", "()V", hook_references},
        {"nanoTime", "()J", nano_time},
        {"newBitmap", "(IIZ)Ljava/lang/Object;", new_bitmap},
        {"useSharedBitmaps", "()V", use_shared_bitmaps},
    };

    (*env)->RegisterNatives(env, (*env)->FindClass(env, "java/lang/System"), of_system,
                            sizeof(of_system) / sizeof(*of_system));
    jclass app = (*env)->FindClass(env, "com/example/App");
    exit_on_exception(env);
    (*env)->RegisterNatives(env, app, of_app, sizeof(of_app) / sizeof(*of_app));
    exit_on_exception(env);
    return app;
}

int main(int argc, char **argv)
{
    JavaVMOption options[MAX_OPTIONS] = {0};
    JavaVMInitArgs settings = {.version = JNI_VERSION_1_6, .options = options};
    JavaVM *vm;
    JNIEnv *env;

    for (argv++, argc--; argc && **argv == '-' && settings.nOptions < MAX_OPTIONS; argv++, argc--)
        options[settings.nOptions++].optionString = *argv;
    if (ART_VERSION == 14)
        mend_art_14();
    CHECK(argc && !JNI_CreateJavaVM(&vm, (void **)&env, &settings));

    jclass app = register_natives(env);
    jobjectArray arguments =
        (*env)->NewObjectArray(env, argc, (*env)->FindClass(env, "java/lang/String"), NULL);
    for (int i = 0; i < argc; i++)
        (*env)->SetObjectArrayElement(env, arguments, i, (*env)->NewStringUTF(env, argv[i]));
    (*env)->CallStaticVoidMethod(
        env, app, (*env)->GetStaticMethodID(env, app, "main", "([Ljava/lang/String;)V"), arguments);
    exit_on_exception(env);
    _exit(EXIT_SUCCESS);
}
