package java.lang;

public final class System
{
    public static native void println(String s);
    public static native void gc();
    public static native int readByte();
    public static native void arraycopy(Object s, int sp, Object d, int dp, int n);
}
