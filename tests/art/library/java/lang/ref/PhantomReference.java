package java.lang.ref;

public class PhantomReference<T> extends Reference<T>
{
    public PhantomReference(T r)
    {
        super(r);
    }
}
