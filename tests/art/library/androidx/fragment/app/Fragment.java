package androidx.fragment.app;

public class Fragment
{
    private boolean mCalled;
    Object mFragmentManager;
    public final void moveTo(Object manager)
    {
        mCalled = true;
        mFragmentManager = manager;
    }
}
