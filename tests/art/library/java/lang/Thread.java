package java.lang;

public class Thread implements Runnable
{
    volatile long nativePeer;
    final Object lock = new Object();
    String name;
    ThreadGroup group;
    int priority;
    boolean daemon;
    ClassLoader contextClassLoader;
    Runnable target;
    Thread(ThreadGroup g, String n, int p, boolean d)
    {
        group = g;
        name = n;
        priority = p;
        daemon = d;
    }
    public Thread(Runnable r, String n)
    {
        this(ThreadGroup.mainThreadGroup, n, 5, false);
        target = r;
    }
    public static native Thread currentThread();
    private static native void nativeCreate(Thread t, long stack, boolean daemon);
    private static native void sleep(Object lock, long ms, int ns);
    public static void sleep(long ms)
    {
        Object l = currentThread().lock;
        synchronized (l) {
            sleep(l, ms, 0);
        }
    }
    public void setDaemon(boolean d)
    {
        daemon = d;
    }
    public void start()
    {
        start(0);
    }
    public void start(long stackSize)
    {
        nativeCreate(this, stackSize, daemon);
    }
    public void join()
    {
        synchronized (lock) {
            while (nativePeer != 0)
                lock.wait();
        }
    }
    public void run()
    {
        if (target != null)
            target.run();
    }
    public final void dispatchUncaughtException(Throwable t)
    {
        System.println("uncaught in " + name + ": " + t);
    }
}
