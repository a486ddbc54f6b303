package com.example;

import dalvik.system.DexFile;
import dalvik.system.VMRuntime;

/** What the tests run on ART. usage: App [wait] SCENARIO [ARGUMENT] */
public class App
{
    static native long ref(Object object, boolean weak);
    static native void unref(long reference, boolean weak);
    static native void leakNative(int bytes);
    static native void hookReferences();
    static native long nanoTime();
    /** These two need the stand-in for libandroid_runtime of Android 5.1 to 7. */
    static native Object newBitmap(int width, int height, boolean asStub);
    static native void useSharedBitmaps();

    static final VMRuntime runtime = VMRuntime.getRuntime();
    static Object[] kept = new Object[4096];

    static void waitForGo()
    {
        System.println("ready");
        System.readByte();
    }

    static void hold(int made, int deleted, boolean weak)
    {
        for (int i = 0; i < made; i++) {
            long reference = ref(runtime, weak); // the line that holds
            if (i < deleted)
                unref(reference, weak);
        }
    }

    static void references()
    {
        hold(100, 60, false);
        hold(30, 20, true);
        ref(null, false);
        unref(0, false);
        leakNative(7777);
    }

    static void overflow(boolean weak)
    {
        for (int i = 0;; i++) {
            ref(runtime, weak);
            if (i % 100 == 0)
                Thread.sleep(2);
        }
    }

    static void churn(int pairs)
    {
        long start = nanoTime();
        hold(pairs, pairs, false);
        System.println("" + (nanoTime() - start) / pairs);
    }

    static void smallObjects()
    {
        long start = nanoTime();
        for (int i = 0; i < 5000000; i++)
            kept[i & 1023] = new Object();
        System.println("" + (nanoTime() - start) / 1000000);
    }

    static void fill(int first, int count, int length, boolean pinned)
    {
        for (int i = first; i < first + count; i++)
            kept[i] = pinned ? runtime.newNonMovableArray(byte.class, length) : new byte[length];
    }

    static void drop(int first, int count)
    {
        for (int i = first; i < first + count; i++)
            kept[i] = null;
    }

    /**
     * Leaves 3 large arrays, 2 large and 3 small non-movable ones, and 3,000,000 registered bytes.
     */
    static void arrays()
    {
        fill(0, 5, 1000000, false);
        fill(5, 3, 2000000, true);
        fill(8, 300, 4000, true);
        runtime.registerNativeAllocation(3000000);
        runtime.registerNativeAllocation(500);
        runtime.registerNativeFree(500);
        drop(3, 3);
        drop(11, 297);
        System.gc();
    }

    static void exhaust(boolean pinned)
    {
        try {
            fill(0, kept.length, 2000000, pinned);
        } catch (OutOfMemoryError error) {
            System.println(error.getMessage());
        }
    }

    static void startThreads(long stackSize)
    {
        try {
            for (;;) {
                new Thread(new Runnable() {
                    public void run()
                    {
                        Thread.sleep(100000);
                    }
                }, "leaked").start(stackSize);
            }
        } catch (OutOfMemoryError error) {
            System.println(error.getMessage());
        }
    }

    static void loadPlugins(String path)
    {
        for (int i = 0; i < 7; i++)
            kept[i] = DexFile.open(path);
        DexFile.closeDexFile(kept[0]);
        DexFile.closeDexFile(kept[1]);
    }

    static void oldBitmaps()
    {
        kept[0] = newBitmap(500, 400, false);
        kept[1] = newBitmap(20, 10, false);
        kept[2] = newBitmap(300, 100, true);
        kept[3] = newBitmap(640, 480, false);
        fill(4, 1, 99999, true); // as for a direct buffer
        useSharedBitmaps();
        drop(3, 1);
        System.gc();
    }

    /** 48 MB a second. */
    static void leakBitmaps()
    {
        for (int i = 0;; i++) {
            kept[i] = newBitmap(400, 300, false);
            Thread.sleep(10);
        }
    }

    static volatile boolean mayHold;
    static volatile int holders;

    static void holdOnOldThread()
    {
        hold(5, 2, false);
    }

    static void holdOnNewThread()
    {
        hold(7, 2, false);
        hold(30, 20, true);
    }

    static void startHolder(final boolean isOld)
    {
        holders++;
        new Thread(new Runnable() {
            public void run()
            {
                while (!mayHold)
                    Thread.sleep(200);
                if (isOld)
                    holdOnOldThread();
                else
                    holdOnNewThread();
                Thread.sleep(100000);
            }
        }, "holder").start(1 << 18);
    }

    /**
     * Threads start before and all through an attach, and one after it. Prints how many were old.
     */
    static void holdOnThreads()
    {
        new Thread(new Runnable() {
            public void run()
            {
                for (; !mayHold; Thread.sleep(8))
                    startHolder(true);
                Thread.sleep(100000);
            }
        }, "starter").start(1 << 18);
        waitForGo();
        mayHold = true;
        Thread.sleep(1000);
        System.println("" + holders);
        startHolder(false);
        Thread.sleep(1000);
    }

    static void hookInBetween()
    {
        waitForGo();
        hold(5, 0, false);
        hookReferences();
        hold(50, 20, false);
    }

    public static void main(String[] arguments)
    {
        int at = arguments[0].equals("wait") ? 1 : 0;
        String scenario = arguments[at];

        if (at == 1)
            waitForGo();
        if (scenario.equals("references"))
            references();
        else if (scenario.equals("overflow"))
            overflow(false);
        else if (scenario.equals("overflow-weak"))
            overflow(true);
        else if (scenario.equals("pairs"))
            churn(100000);
        else if (scenario.equals("churn"))
            churn(1500000);
        else if (scenario.equals("small-objects"))
            smallObjects();
        else if (scenario.equals("arrays"))
            arrays();
        else if (scenario.equals("exhaust"))
            exhaust(false);
        else if (scenario.equals("exhaust-with-pixels"))
            exhaust(true);
        else if (scenario.equals("threads"))
            startThreads(32 << 20);
        else if (scenario.equals("plugins"))
            loadPlugins(arguments[at + 1]);
        else if (scenario.equals("leak-bitmaps"))
            leakBitmaps();
        else if (scenario.equals("old-bitmaps"))
            oldBitmaps();
        else if (scenario.equals("hold-on-threads"))
            holdOnThreads();
        else if (scenario.equals("leaks"))
            Leaks.dump(arguments[at + 1], arguments[at + 2]);
        else if (scenario.equals("hook-after"))
            hookInBetween();
        else if (scenario.equals("hook-before")) {
            hookReferences();
            waitForGo();
            hold(55, 20, false);
        } else
            throw new IllegalArgumentException(scenario);
        if (arguments[arguments.length - 1].equals("wait"))
            waitForGo();
    }
}
