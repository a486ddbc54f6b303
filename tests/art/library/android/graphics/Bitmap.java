package android.graphics;

import libcore.util.NativeAllocationRegistry;

public final class Bitmap
{
    private byte[] mBuffer;
    private int mWidth, mHeight;
    private boolean mRecycled;
    /** With no buffer the pixels are native, as from Android 8. */
    public Bitmap(int width, int height, byte[] buffer)
    {
        mWidth = width;
        mHeight = height;
        mBuffer = buffer;
        new NativeAllocationRegistry(buffer == null ? 4L * width * height : 32)
            .registerNativeAllocation(this, 1);
    }
    public void recycle()
    {
        mBuffer = null;
        mRecycled = true;
    }
}
