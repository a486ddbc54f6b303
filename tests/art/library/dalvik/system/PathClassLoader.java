package dalvik.system;

public class PathClassLoader extends BaseDexClassLoader
{
    public PathClassLoader(String path)
    {
        super(path);
    }
}
