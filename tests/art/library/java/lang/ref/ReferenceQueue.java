package java.lang.ref;

public class ReferenceQueue
{
    private static final Object L = new Object();
    private static Reference<?> head;
    static void add(Reference<?> list)
    {
        synchronized (L) {
            Reference<?> r = list; // called by the GC with a circular list
            do {
                Reference<?> n = r.pendingNext;
                r.pendingNext = r;
                r.queueNext = head;
                head = r;
                r = n;
            } while (r != list);
            L.notifyAll();
        }
    }
    public static void loop()
    {
        for (;;) {
            Reference<?> r;
            synchronized (L) {
                while (head == null)
                    L.wait();
                r = head;
                head = r.queueNext;
                r.queueNext = null;
            }
            r.cleared();
            r = null;
        }
    }
}
