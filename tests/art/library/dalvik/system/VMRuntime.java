package dalvik.system;

public final class VMRuntime
{
    private static final VMRuntime I = new VMRuntime();
    public static VMRuntime getRuntime()
    {
        return I;
    }
    public static void runFinalization(long t)
    {
    }
    public native Object newNonMovableArray(Class<?> c, int n);
    public native Object newUnpaddedArray(Class<?> c, int n);
    public native long addressOf(Object a);
    public native String vmVersion();
    public native boolean is64Bit();
    public native void registerNativeAllocation(long n);
    public native void registerNativeFree(long n);
    public native void notifyNativeAllocationsInternal();
    public native void clearGrowthLimit();
    public native void clampGrowthLimit();
    public native void requestConcurrentGC();
    public native void startHeapTaskProcessor();
    public native void stopHeapTaskProcessor();
    public native void runHeapTasks();
}
