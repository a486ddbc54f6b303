package java.lang.ref;

public final class FinalizerReference<T> extends Reference<T>
{
    FinalizerReference<?> next, prev;
    T zombie;
    FinalizerReference(T r)
    {
        super(r);
    }
    public static void add(Object o)
    {
    } /* finalizers never run */
}
