package java.lang.ref;

public class SoftReference<T> extends Reference<T>
{
    public SoftReference(T r)
    {
        super(r);
    }
}
