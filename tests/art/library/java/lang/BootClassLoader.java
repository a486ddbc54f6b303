package java.lang;

class BootClassLoader extends ClassLoader
{
    static final BootClassLoader I = new BootClassLoader();
}
