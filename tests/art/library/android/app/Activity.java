package android.app;

public class Activity
{
    private boolean mDestroyed;
    public final void performDestroy()
    {
        mDestroyed = true;
    }
}
