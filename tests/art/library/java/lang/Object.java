package java.lang;

public class Object
{
    private transient Class<?> shadow$_klass_;
    private transient int shadow$_monitor_;
    public Object()
    {
    }
    private native Object internalClone();
    private static native int identityHashCodeNative(Object o);
    protected Object clone()
    {
        return internalClone();
    }
    public boolean equals(Object o)
    {
        return this == o;
    }
    protected void finalize() throws Throwable
    {
    }
    public final Class<?> getClass()
    {
        return shadow$_klass_;
    }
    public int hashCode()
    {
        return identityHashCodeNative(this);
    }
    public final native void notify();
    public final native void notifyAll();
    public String toString()
    {
        return getClass().getName();
    }
    public final void wait()
    {
        wait(0, 0);
    }
    public final void wait(long ms)
    {
        wait(ms, 0);
    }
    public final native void wait(long ms, int ns);
}
