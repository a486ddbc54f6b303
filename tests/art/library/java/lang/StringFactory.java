package java.lang;

public final class StringFactory
{
    static native String newStringFromChars(int off, int n, char[] c);
}
