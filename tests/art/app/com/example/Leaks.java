package com.example;

import android.app.Activity;
import android.graphics.Bitmap;
import android.os.MessageQueue;
import androidx.fragment.app.Fragment;
import dalvik.system.PathClassLoader;
import dalvik.system.VMDebug;
import java.lang.ref.PhantomReference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;

/** A heap with each classic leak, and with what only looks like one. */
class Leaks
{
    static class Screen extends Activity implements Runnable
    {
        /** Not the one that counts. */
        boolean mDestroyed;
        Object content;

        public void run()
        {
            isRunning = true;
            Thread.sleep(100000);
        }
    }

    static class Panel extends Fragment
    {
    }

    static class Plugin
    {
    }

    static final MessageQueue queue = new MessageQueue();
    static volatile boolean isRunning;
    static Object[] screens, panels, harmless, gallery, plugins;

    static Screen destroyed(Object content)
    {
        Screen screen = new Screen();
        screen.content = content;
        screen.performDestroy();
        return screen;
    }

    static Panel panelOf(Object manager)
    {
        Panel panel = new Panel();
        panel.moveTo(manager);
        return panel;
    }

    static void leak()
    {
        screens = new Object[] {destroyed(new byte[100000]), null, destroyed(new byte[100000]),
                                destroyed(new Bitmap(1000, 500, null))};
        queue.postAtFront(destroyed(new byte[200000]));
        queue.postAtFront(null);
        new Thread(destroyed(new byte[300000]), "upload-\u00fc\u4e2d").start();
        while (!isRunning)
            Thread.sleep(1);
        App.ref(destroyed(new byte[400000]), false);
        panels = new Object[] {panelOf(null), panelOf(queue), new Panel()};
    }

    static void seemToLeak()
    {
        Screen alive = new Screen(), cycle = destroyed(null);

        alive.mDestroyed = true;
        cycle.content = destroyed(cycle);
        App.ref(destroyed(null), true);
        harmless = new Object[] {alive, new WeakReference<Object>(destroyed(null)),
                                 new SoftReference<Object>(destroyed(null)),
                                 new PhantomReference<Object>(destroyed(null))};
    }

    static Bitmap inJavaHeap(int lastPixel)
    {
        byte[] pixels = new byte[4 * 200 * 100];
        pixels[pixels.length - 1] = (byte)lastPixel;
        return new Bitmap(200, 100, pixels);
    }

    static void load(String dex)
    {
        Bitmap recycled = new Bitmap(300, 300, null);

        recycled.recycle();
        gallery = new Object[] {inJavaHeap(1), inJavaHeap(2), inJavaHeap(1), recycled};
        plugins = new Object[3];
        for (int i = 0; i < 4; i++) {
            PathClassLoader loader = new PathClassLoader(dex);
            plugins[i % 3] = loader.define("com/example/Leaks$Plugin");
        }
    }

    static void dump(String file, String dex)
    {
        System.gc();
        leak();
        load(dex);
        seemToLeak();
        VMDebug.dumpHprofData(file, -1);
    }
}
