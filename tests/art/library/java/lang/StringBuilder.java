package java.lang;

public final class StringBuilder
{
    private String s = "";
    public StringBuilder append(String t)
    {
        s = s.concat(t == null ? "null" : t);
        return this;
    }
    public StringBuilder append(Object o)
    {
        return append(o == null ? null : o.toString());
    }
    public StringBuilder append(int v)
    {
        return append((long)v);
    }
    public StringBuilder append(boolean v)
    {
        return append(v ? "true" : "false");
    }
    public StringBuilder append(long v)
    {
        if (v < 0) {
            append("-");
            v = -v;
        }
        char[] c = new char[20];
        int i = 20;
        do {
            c[--i] = (char)('0' + v % 10);
            v /= 10;
        } while (v != 0);
        return append(StringFactory.newStringFromChars(i, 20 - i, c));
    }
    public String toString()
    {
        return s;
    }
}
