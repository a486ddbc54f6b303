import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.lang.ref.*;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.*;

/**
 * A JVM's heap: a shop with that many orders, and some leaks. It dumps itself, or waits to be
 * asked. usage: Heaps ORDERS [FILE]
 */
public class Heaps
{
    static class Customer
    {
        String name;
        final List<Order> orders = new ArrayList<>();
    }

    static class Order
    {
        long number;
        Customer customer;
        Order related;
        String note;
        final LinkedList<int[]> lines = new LinkedList<>();
    }

    static class Session
    {
        final byte[] buffer;

        Session(int size)
        {
            buffer = new byte[size];
        }
    }

    static class Finalized
    {
        final Session session = new Session(10);

        @Override @SuppressWarnings("deprecation") protected void finalize()
        {
            harmless = null;
        }
    }

    public static class Plugin
    {
    }

    static final Map<String, Customer> customers = new TreeMap<>();
    static final Map<Long, Order> orders = new HashMap<>();
    static final List<Object> sessions = new ArrayList<>(), plugins = new ArrayList<>();
    static Object[] harmless;

    /** References lead all over the heap, as in a program that has run for long. */
    static void fill(int count)
    {
        Random random = new Random(1);
        Customer[] all = new Customer[count / 10 + 1];

        for (int i = 0; i < all.length; i++) {
            all[i] = new Customer();
            customers.put(all[i].name = "customer " + i, all[i]);
        }
        for (long i = 0; i < count; i++) {
            Order order = new Order();

            order.number = i;
            order.customer = all[random.nextInt(all.length)];
            order.customer.orders.add(order);
            order.related = i % 4 == 1 ? orders.get(random.nextLong(i)) : null;
            order.note = "order " + i + " of " + order.customer.name;
            for (int line = random.nextInt(4); line > 0; line--)
                order.lines.add(new int[random.nextInt(12)]);
            orders.put(i, order);
        }
    }

    static void leak() throws Exception
    {
        URL classes = Heaps.class.getProtectionDomain().getCodeSource().getLocation();
        Session[] forThread = {new Session(70000)};

        for (int i = 1; i <= 3; i++) {
            sessions.add(new Session(i * 10000));
            plugins.add(new URLClassLoader(new URL[] {classes}, null).loadClass("Heaps$Plugin"));
        }
        Thread thread = new Thread(() -> {
            while (forThread[0] != null)
                java.util.concurrent.locks.LockSupport.park();
        }, "upload-\u4e2d");
        thread.setDaemon(true);
        thread.start();
        harmless = new Object[] {new SoftReference<>(new Session(10))};
    }

    public static void main(String[] arguments) throws Exception
    {
        fill(Integer.parseInt(arguments[0]));
        leak();
        if (arguments.length == 1) {
            System.out.println("ready");
            System.in.read();
            return;
        }
        HotSpotDiagnosticMXBean vm =
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        System.gc();
        harmless = new Object[] {harmless, new WeakReference<>(new Session(10)),
                                 new PhantomReference<>(new Session(10), null)};
        new Finalized();
        vm.dumpHeap(arguments[1], false);
    }
}
