package java.lang;

public final class Byte
{
    public static final Class<?> TYPE = byte[].class.getComponentType();
}
