package java.lang.ref;

public abstract class Reference<T>
{
    static boolean disableIntrinsic, slowPathEnabled;
    Reference<?> pendingNext;
    ReferenceQueue queue;
    Reference<?> queueNext;
    volatile T referent;
    Reference(T r)
    {
        referent = r;
    }
    private final native T getReferent();
    native void clearReferent();
    public T get()
    {
        return getReferent();
    }
    protected void cleared()
    {
    }
}
