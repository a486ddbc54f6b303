package libcore.util;

public class NativeAllocationRegistry
{
    private static final long IS_MALLOCED = 1;
    private final long size;
    public NativeAllocationRegistry(long bytes)
    {
        size = bytes | IS_MALLOCED;
    }
    public void registerNativeAllocation(Object owner, long pointer)
    {
        CleanerThunk thunk = new CleanerThunk();
        thunk.nativePtr = pointer;
        sun.misc.Cleaner.create(owner, thunk);
    }
    private class CleanerThunk implements Runnable
    {
        long nativePtr;
        public void run()
        {
            nativePtr = 0;
        }
    }
}
