import android.app.Activity;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;

/**
 * Leaks two Activities and dumps its heap. It then clears each Class.field that a line of its input
 * names, and prints which Activities survive a collection. After an empty line it fills a cache and
 * dumps its heap again. usage: Fixes FIRST_FILE SECOND_FILE
 */
public class Fixes
{
    static class Home extends Activity
    {
        Object listener, callback;
    }

    static class Page extends Activity
    {
    }

    static class Editor extends Activity
    {
    }

    static class Entry
    {
        final byte[] bytes = new byte[1000];
    }

    /** The second holds the live Activity as the framework does. */
    static Home foreground;
    static Home[] running;
    static Editor lastEditor;
    static final List<WeakReference<Activity>> destroyed = new ArrayList<>();
    static final List<Entry> cache = new ArrayList<>();

    static <T extends Activity> T destroyActivity(T activity)
    {
        activity.performDestroy();
        destroyed.add(new WeakReference<>(activity));
        return activity;
    }

    static void leakActivities()
    {
        foreground = new Home();
        running = new Home[] {foreground};
        lastEditor = destroyActivity(new Editor());
        foreground.callback = new Object[] {lastEditor};
        foreground.listener = new Object[] {destroyActivity(new Page())};
    }

    static void clearField(String name) throws Exception
    {
        String[] parts = name.split("\\.");
        Field field = Class.forName(parts[0]).getDeclaredField(parts[1]);

        field.set(running[0], null);
    }

    static String listSurvivors()
    {
        StringBuilder names = new StringBuilder();

        System.gc();
        for (WeakReference<Activity> reference : destroyed) {
            if (reference.get() != null)
                names.append(' ').append(reference.get().getClass().getSimpleName());
        }
        return names.toString();
    }

    static void fillCacheAndDump(int entryCount, String path) throws Exception
    {
        for (int i = 0; i < entryCount; i++)
            cache.add(new Entry());
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(path, true);
    }

    public static void main(String[] arguments) throws Exception
    {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));

        leakActivities();
        fillCacheAndDump(10, arguments[0]);
        System.out.println("ready");
        for (String name = input.readLine(); !name.isEmpty(); name = input.readLine()) {
            clearField(name);
            System.out.println("without " + name + ":" + listSurvivors());
        }
        fillCacheAndDump(1000, arguments[1]);
    }
}
