package dalvik.system;

public final class VMDebug
{
    public static native void dumpHprofData(String file, int fd);
    public static native void dumpReferenceTables();
    public static native String getRuntimeStatInternal(int id);
}
