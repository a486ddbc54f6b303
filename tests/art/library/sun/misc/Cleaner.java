package sun.misc;

public class Cleaner extends java.lang.ref.PhantomReference<Object>
{
    private static Cleaner first;
    private Cleaner next, prev;
    private Runnable thunk;
    private Cleaner(Object o, Runnable r)
    {
        super(o);
        thunk = r;
    }
    public static synchronized Cleaner create(Object o, Runnable r)
    {
        Cleaner c = new Cleaner(o, r);
        c.next = first;
        if (first != null)
            first.prev = c;
        return first = c;
    }
    protected void cleared()
    {
        synchronized (Cleaner.class) {
            if (prev != null)
                prev.next = next;
            else
                first = next;
            if (next != null)
                next.prev = prev;
        }
        thunk.run();
    }
}
