package java.lang;

public class Throwable
{
    Object backtrace;
    Throwable cause = this;
    String detailMessage;
    StackTraceElement[] stackTrace;
    java.util.List suppressedExceptions;
    private static native Object nativeFillInStackTrace();
    private static native StackTraceElement[] nativeGetStackTrace(Object o);
    public Throwable()
    {
        backtrace = nativeFillInStackTrace();
    }
    public Throwable(String m)
    {
        this();
        detailMessage = m;
    }
    public Throwable(String m, Throwable c)
    {
        this(m);
        cause = c;
    }
    public Throwable(Throwable c)
    {
        this(null, c);
    }
    public Throwable initCause(Throwable c)
    {
        cause = c;
        return this;
    }
    public StackTraceElement[] getStackTrace()
    {
        return nativeGetStackTrace(backtrace);
    }
    public String getMessage()
    {
        return detailMessage;
    }
    public String toString()
    {
        return getClass().getName() + ": " + detailMessage;
    }
}
