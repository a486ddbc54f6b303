package java.lang;

public final class String
{
    private int count, hash;
    static long s0;
    static Object s1, s2;
    public native char charAt(int i);
    public native String concat(String s);
    public native String intern();
    public native char[] toCharArray();
    public int length()
    {
        return count >>> 1;
    }
    public String toString()
    {
        return this;
    }
    public boolean equals(Object o)
    {
        if (!(o instanceof String))
            return false;
        String s = (String)o;
        if (s.length() != length())
            return false;
        for (int i = 0; i < length(); i++)
            if (charAt(i) != s.charAt(i))
                return false;
        return true;
    }
}
