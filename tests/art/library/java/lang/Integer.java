package java.lang;

public final class Integer
{
    public static final Class<?> TYPE = int[].class.getComponentType();
}
