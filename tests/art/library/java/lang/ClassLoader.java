package java.lang;

public abstract class ClassLoader
{
    Object packages;
    ClassLoader parent;
    Object proxyCache;
    long allocator, classTable;
    public static ClassLoader getSystemClassLoader()
    {
        return BootClassLoader.I;
    }
    public Class<?> loadClass(String n) throws ClassNotFoundException
    {
        throw new ClassNotFoundException(n);
    }
}
