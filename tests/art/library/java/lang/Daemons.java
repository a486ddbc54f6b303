package java.lang;

public final class Daemons
{
    static void go(String n, Runnable r)
    {
        Thread t = new Thread(r, n);
        t.setDaemon(true);
        t.start();
    }
    public static void start()
    {
        final dalvik.system.VMRuntime vm = dalvik.system.VMRuntime.getRuntime();
        vm.startHeapTaskProcessor();
        go("HeapTaskDaemon", new Runnable() {
            public void run()
            {
                vm.runHeapTasks();
            }
        });
        go("ReferenceQueueDaemon", new Runnable() {
            public void run()
            {
                java.lang.ref.ReferenceQueue.loop();
            }
        });
    }
    public static void stop()
    {
        dalvik.system.VMRuntime.getRuntime().stopHeapTaskProcessor();
    }
    static void waitForDaemonStart()
    {
    }
}
