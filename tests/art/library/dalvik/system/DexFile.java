package dalvik.system;

public final class DexFile
{
    private final Object mCookie;
    private final String mFileName;
    DexFile(String path)
    {
        mCookie = open(path);
        mFileName = path;
    }
    Class<?> define(String name, ClassLoader loader)
    {
        return defineClassNative(name, loader, mCookie, this);
    }
    private static native Class<?> defineClassNative(String name, ClassLoader loader, Object cookie,
                                                     DexFile file);
    public static Object open(String path)
    {
        return openDexFileNative(path, null, 0, null, null);
    }
    public static native boolean closeDexFile(Object cookie);
    private static native Object openDexFileNative(String path, String output, int flags,
                                                   ClassLoader loader,
                                                   DexPathList.Element[] elements);
}
